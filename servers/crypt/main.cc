// The `crypt` server: consumes a LUKS volume, and exports its plain bytes as a file. Routes end
// here, since it offers no shortcut and maps nothing.
#include <task/memory.h>
#include <task/restart.h>
#include <task/task.h>

#include "libfs/block/handle_device.h"
#include "libfs/server/object.h"
#include "libfs/server/options.h"
#include "libfs/server/report.h"
#include "libfs/server/writability.h"
#include "servers/crypt/kept_key.h"
#include "servers/crypt/passphrase.h"
#include "servers/crypt/volume.h"

namespace luks {
namespace {

using block::HandleDevice;
using fs::Error;
using fs::fail;
using fs::Result;

constexpr std::size_t staging_size = 256 << 10;
constexpr std::size_t spare_memory = 8 << 20; // beside what Argon2 takes
constexpr unsigned max_attempts = 3;

class PlainFile final : public fs::Object {
public:
    PlainFile(HandleDevice& device, fs::Attributes attributes, const Unlocked& unlocked,
              Bytes staging)
        : below_(device.handle()), volume_(device, unlocked, staging), attributes_(attributes) {
        attributes_.size = attributes_.allocated = volume_.size();
        attributes_.block_size = std::max(attributes_.block_size, unlocked.segment.sector_size);
    }

    Result<fs::Attributes> attributes() override { return attributes_; }
    [[nodiscard]] bool publishes() const override { return true; }
    Result<Offset> size() override { return volume_.size(); }
    Result<void> flush() override { return below_.flush(); }

    Result<fs::VolumeStatus> volume() override {
        fs::VolumeStatus status = TRY(below_.volume());
        status.block_size = attributes_.block_size;
        status.blocks = volume_.size() / status.block_size;
        status.free_blocks = 0;
        status.flags |= read_only() ? protocol::volume_read_only : 0;
        return status;
    }

    Result<std::size_t> read(Offset offset, Bytes buffer, fs::Mode /*mode*/) override {
        return volume_.read(offset, buffer);
    }

    Result<std::size_t> write(Offset offset, ConstBytes data, fs::Mode /*mode*/) override {
        return read_only() ? fail(Error::read_only) : volume_.write(offset, data);
    }

    Result<void> pin(Extent range) override {
        return below_.pin(TRY(volume_.sectors_under(range)));
    }
    Result<void> claim(const fs::Claim& claim) override {
        return fs::claim(below_.base(),
                         {claim.owner, TRY(volume_.sectors_under(claim.range)), claim.writes});
    }
    Result<void> unpin(Extent range) override {
        return below_.unpin(TRY(volume_.sectors_under(range)));
    }

private:
    [[nodiscard]] bool read_only() const {
        return (attributes_.flags & protocol::attribute_read_only) != 0;
    }

    fs::Handle& below_;
    Volume volume_;
    fs::Attributes attributes_;
};

// Asks the host for a larger machine if the hungriest keyslot would not fit in this one.
bool asks_for_memory(const Header& header) {
    std::uint64_t need = 0;
    for (const Keyslot& slot : header.keyslots) {
        need = std::max(need, std::uint64_t{slot.derivation.memory_kib} << 10);
    }
    const auto usage = task::memory_usage();
    if (need == 0 || (usage && need + spare_memory <= usage->free)) {
        fs::report_fit();
        return false;
    }
    fs::Fact("memory").number("bytes", need).report();
    fs::report_misfit();
    return true;
}

// The refusal is empty if the host is to try again with more memory.
// `source` is "input", "host", "prompt" or "nobody". Only someone at the console can try again.
Explained<Unlocked> obtain_key(Device& device, std::string_view source, bool may_ask) {
    if (source == "nobody") {
        return Refusal("no LUKS passphrase was given; type it, or give --key-file FILE");
    }
    // Taken first, so that it is wiped even if the header is refused.
    std::optional<Secret> given;
    if (source != "prompt") {
        given.emplace(source == "input" ? take_input() : receive_from_host());
    }
    const Header header = TRY(read_header(device));
    if (may_ask && asks_for_memory(header)) {
        return Refusal("");
    }
    for (const std::string& warning : header.warnings) {
        task::report(warning);
    }
    for (unsigned attempt = 1;; ++attempt) {
        const std::optional<Secret> typed = given ? std::nullopt : ask_user();
        if (!given && !typed) {
            return Refusal("no passphrase was given");
        }
        task::log("deriving the key");
        auto unlocked = unlock(device, header, given ? given->bytes() : typed->bytes());
        if (unlocked) {
            return std::move(*unlocked);
        }
        if (given || !unlocked.error().wrong_passphrase || attempt == max_attempts) {
            return Refusal(unlocked.error().reason);
        }
        task::report(unlocked.error().reason);
    }
}

class CryptService final : public fs::Service {
public:
    explicit CryptService(const fs::Options& keys)
        : source_(keys.text("passphrase_from").value_or("prompt")),
          may_ask_(keys.flag("may_ask_memory", false)) {}

    Result<void> start(std::vector<fs::Handle> below) override {
        if (const Explained<void> opened = open(below); !opened) {
            if (!opened.error().empty()) {
                task::report(opened.error());
            }
            return fail(Error::input_output);
        }
        return {};
    }

    Result<std::shared_ptr<fs::Object>> connect(std::string_view /*label*/,
                                                std::vector<fs::Handle> /*below*/) override {
        if (!file_) {
            return fail(Error::input_output);
        }
        return file_;
    }

    Result<void> stop() override {
        wipe(task::keepsake());
        return {};
    }

private:
    Explained<void> open(std::vector<fs::Handle>& below) {
        if (below.size() != 1) {
            return Refusal("`on` must name one file");
        }
        Result<fs::Attributes> attributes = below.front().attributes();
        const Result<fs::VolumeStatus> status = below.front().volume();
        if (!attributes || !status) {
            return Refusal("the file that `on` names can't be examined");
        }
        if (attributes->kind != protocol::kind_file) {
            return Refusal("`on` names a directory, but a LUKS volume is a file");
        }
        if ((status->flags & protocol::volume_read_only) != 0 || !fs::may_write(below.front())) {
            attributes->flags |= protocol::attribute_read_only;
        }
        const auto staging = task::allocate(staging_size);
        if (!staging) {
            return Refusal("there is not enough memory to start");
        }
        below_ = std::move(below.front());
        HandleDevice& device = device_.emplace(below_, attributes->size);
        if (!kept_.has_key()) {
            kept_.store(TRY(obtain_key(device, source_, may_ask_)));
        } else if (source_ == "input") {
            static_cast<void>(take_input()); // which wipes this task's copy of the passphrase
        }
        const Unlocked unlocked = kept_.load();
        task::log(best_aes() == Aes::hardware ? "using AES-NI" : "using constant-time AES");
        file_ = std::make_shared<PlainFile>(device, *attributes, unlocked, *staging);
        return {};
    }

    std::string_view source_;
    bool may_ask_;
    KeptKey& kept_ = *reinterpret_cast<KeptKey*>(task::keepsake().data());
    fs::Handle below_;
    std::optional<HandleDevice> device_;
    std::shared_ptr<PlainFile> file_;
};

} // namespace
} // namespace luks

int main(int argc, char** argv) {
    luks::CryptService service(fs::Options(argc, argv));
    fs::serve(service);
}
