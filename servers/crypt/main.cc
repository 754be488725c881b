// The `crypt` server: consumes a LUKS volume, and exports its plain bytes as a file. Routes end
// here, since it offers no shortcut and maps nothing.
#include <task/memory.h>
#include <task/restart.h>
#include <task/task.h>

#include "libfs/server/object.h"
#include "libfs/server/options.h"
#include "libfs/server/writability.h"
#include "servers/crypt/kept_key.h"
#include "servers/crypt/library_support.h"
#include "servers/crypt/passphrase.h"
#include "servers/crypt/volume.h"

namespace luks {
namespace {

using fs::Error;
using fs::fail;
using fs::Result;

constexpr std::size_t staging_size = 256 << 10;
constexpr unsigned max_attempts = 3;

class HandleDevice final : public Device {
public:
    HandleDevice(fs::Handle handle, Offset size) : handle_(std::move(handle)), size_(size) {}

    [[nodiscard]] fs::Handle& handle() { return handle_; }
    [[nodiscard]] Offset size() const override { return size_; }
    Result<void> read(Offset offset, Bytes bytes) override {
        return handle_.read_all(offset, bytes);
    }
    Result<void> write(Offset offset, ConstBytes bytes) override {
        return handle_.write_all(offset, bytes);
    }

private:
    fs::Handle handle_;
    Offset size_;
};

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

// `source` is "input", "host" or "prompt". Only someone at the console can try again.
Explained<Unlocked> obtain_key(Device& device, std::string_view source) {
    // Taken first, so that it is wiped even if the header is refused.
    std::optional<Secret> given;
    if (source != "prompt") {
        given.emplace(source == "input" ? take_input() : receive_from_host());
    }
    const Header header = TRY(read_header(device));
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
        : source_(keys.text("passphrase_from").value_or("prompt")) {}

    Result<void> start(std::vector<fs::Handle> below) override {
        if (const Explained<void> opened = open(below); !opened) {
            task::report(opened.error());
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
        HandleDevice& device = device_.emplace(std::move(below.front()), attributes->size);
        if (!kept_.has_key()) {
            kept_.store(TRY(obtain_key(device, source_)));
        } else if (source_ == "input") {
            static_cast<void>(take_input()); // which wipes this task's copy of the passphrase
        }
        const Unlocked unlocked = kept_.load();
        task::log(best_aes() == Aes::hardware ? "using AES-NI" : "using constant-time AES");
        file_ = std::make_shared<PlainFile>(device, *attributes, unlocked, *staging);
        return {};
    }

    std::string_view source_;
    KeptKey& kept_ = *reinterpret_cast<KeptKey*>(task::keepsake().data());
    std::optional<HandleDevice> device_;
    std::shared_ptr<PlainFile> file_;
};

} // namespace
} // namespace luks

int main(int argc, char** argv) {
    luks::provide_stack_canary();
    luks::CryptService service(fs::Options(argc, argv));
    fs::serve(service);
}
