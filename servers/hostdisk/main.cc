// The disk of `baklava mount`: one file, whose bytes the proxy on the host reads and writes.
//
// It holds no data, so its death loses none. Its successor first has the host end every lease.
#include <protocol/capability.h>

#include <algorithm>

#include "libfs/channel/guest_end.h"
#include "libfs/server/object.h"

namespace hostdisk {
namespace {

using fs::Result;
using protocol::HostDisk;

constexpr std::uint64_t nap_microseconds = 10'000;

class Image final : public fs::Object, private fs::Lessor {
public:
    Image(channel::DiskMemory& memory, const fs::Options& options)
        : host_(memory, options, nap_microseconds),
          sector_size_(options.number("sector_size", 512)),
          read_only_(options.flag("read_only", false)), grows_(options.flag("grows", false)) {}

    Result<void> attach() {
        if (host_.unanswered() != 0) { // a predecessor's
            host_.await();
            static_cast<void>(host_.receive());
        }
        size_ = TRY(ask(HostDisk::Attach{})).size;
        return {};
    }

    Result<fs::Attributes> attributes() override {
        fs::Attributes attributes{};
        attributes.kind = protocol::kind_file;
        attributes.flags = read_only_ ? protocol::attribute_read_only : 0;
        attributes.size = attributes.allocated = size_;
        attributes.block_size = sector_size_;
        attributes.identity = 1;
        return attributes;
    }

    Result<fs::VolumeStatus> volume() override {
        fs::VolumeStatus status{};
        status.flags = read_only_ ? protocol::volume_read_only : 0;
        status.block_size = sector_size_;
        status.blocks = size_ / sector_size_;
        return status;
    }

    Result<fs::ConstBytes> view(fs::Offset offset, fs::Bytes buffer, fs::Mode /*mode*/) override {
        const std::size_t length = fitting(offset, buffer.size());
        if (length == 0) {
            return host_.other_buffer().first(0);
        }
        return TRY(ask(HostDisk::Read{offset, length})).data;
    }

    Result<std::size_t> read(fs::Offset offset, fs::Bytes buffer, fs::Mode mode) override {
        const fs::ConstBytes bytes = TRY(view(offset, buffer, mode));
        std::memcpy(buffer.data(), bytes.data(), bytes.size());
        return bytes.size();
    }

    Result<std::size_t> write(fs::Offset offset, fs::ConstBytes data, fs::Mode /*mode*/) override {
        if (read_only_) {
            return fs::fail(fs::Error::read_only);
        }
        const std::size_t length = fitting(offset, data.size());
        if (length == 0) {
            return data.empty() ? Result<std::size_t>(0) : fs::fail(fs::Error::no_space);
        }
        TRY(ask(HostDisk::Write{offset, data.first(length)}));
        return length;
    }

    Result<void> flush() override {
        TRY(ask(HostDisk::Flush{}));
        return {};
    }

    Result<void> resize(fs::Offset size) override {
        if (!grows_) {
            return fs::fail(fs::Error::invalid_argument);
        }
        TRY(ask(HostDisk::Resize{size}));
        size_ = size;
        return {};
    }

    // A claim that reaches beyond the end says how far its owner may grow the file.
    Result<void> claim(const fs::Claim& claim) override {
        TRY(Object::claim(claim));
        if (grows_ && claim.writes) {
            TRY(ask(HostDisk::Bound{claim.range.offset + claim.range.length}));
        }
        return {};
    }

    fs::Lessor* lessor() override { return this; }

private:
    Result<std::uint64_t> grant(fs::Rights rights, const fs::Layout& layout) override {
        if (read_only_ && (rights & protocol::right_write) != 0) {
            return fs::fail(fs::Error::read_only);
        }
        static_assert(protocol::max_extents * sizeof(fs::Extent) <=
                      protocol::host_disk_buffer_bytes);
        rights &= ~protocol::right_change; // to the host, a reserve is a lease like any other
        return TRY(ask(HostDisk::Grant{rights, layout.start, layout.extents})).lease;
    }

    bool collect(std::uint64_t lease) override {
        const auto answer = ask(HostDisk::Collect{lease});
        return !answer || answer->written != 0;
    }

    bool revoke(std::uint64_t lease) override {
        const auto answer = ask(HostDisk::Revoke{lease});
        return !answer || answer->written != 0;
    }

    Result<fs::Offset> measure(std::uint64_t lease, bool stops) override {
        return TRY(ask(HostDisk::Measure{lease, stops ? 1U : 0U})).end;
    }

    [[nodiscard]] std::size_t fitting(fs::Offset offset, std::size_t length) const {
        return std::min(
            {length, size_ - std::min(offset, size_), protocol::host_disk_buffer_bytes});
    }

    template <typename Operation>
    Result<Operation> ask(Operation operation) {
        protocol::HostDiskRequest request{HostDisk::label_of(operation)};
        TRY(HostDisk::inputs(operation, channel::Packer(request.inputs, host_.own_buffer())));
        host_.post(request);
        host_.await();
        const protocol::HostDiskReply reply = host_.receive();
        if (reply.error != 0) {
            return fs::fail(channel::error_from(reply.error));
        }
        TRY(HostDisk::outputs(operation, channel::Unpacker(reply.outputs, host_.other_buffer())));
        return operation;
    }

    channel::GuestEnd<channel::DiskMemory> host_;
    const std::uint64_t sector_size_;
    const bool read_only_;
    const bool grows_;
    fs::Offset size_ = 0;
};

class Server final : public fs::Service {
public:
    explicit Server(const fs::Options& options) : options_(options) {}

    Result<void> start(std::vector<fs::Handle> /*below*/) override {
        auto* memory = channel::find_memory<channel::DiskMemory>();
        if (memory == nullptr) {
            return fs::fail(fs::Error::not_supported);
        }
        image_ = std::make_shared<Image>(*memory, options_);
        return image_->attach();
    }

    Result<std::shared_ptr<fs::Object>> connect(std::string_view /*label*/,
                                                std::vector<fs::Handle> /*below*/) override {
        return image_;
    }

    Result<void> stop() override { return image_->flush(); }

private:
    fs::Options options_;
    std::shared_ptr<Image> image_;
};

} // namespace
} // namespace hostdisk

int main(int argc, char** argv) {
    hostdisk::Server server{fs::Options{argc, argv}};
    fs::serve(server);
}
