// A disk in memory: one file, whose bytes the root task provides. Its size is fixed, unless the
// host says that it `grows`.
#include <l4/syscalls.h>
#include <protocol/device.h>
#include <task/memory.h>
#include <task/restart.h>

#include <bit>
#include <cstring>

#include "libfs/common/pages.h"
#include "libfs/server/object.h"
#include "libfs/server/options.h"

namespace {

using fs::Offset;
using fs::Result;

constexpr Offset block_size = 512;

class Disk : public fs::Object {
public:
    explicit Disk(fs::Bytes bytes) : Object(bytes) {}

    Result<Offset> size() override { return resident().size(); }

    Result<fs::Attributes> attributes() override {
        fs::Attributes attributes{};
        attributes.kind = protocol::kind_file;
        attributes.size = attributes.allocated = *size();
        attributes.block_size = block_size;
        attributes.identity = 1;
        return attributes;
    }

    Result<fs::VolumeStatus> volume() override {
        fs::VolumeStatus status{};
        status.flags = protocol::volume_writes_through;
        status.block_size = block_size;
        status.blocks = *size() / block_size;
        return status;
    }

    [[nodiscard]] bool publishes() const override { return true; }
    Result<void> flush() override { return {}; }
};

// The last word of the memory holds the size, for the host and for a successor. The bytes between
// the file's end and that word are zeros.
class GrowingDisk final : public Disk {
public:
    GrowingDisk(fs::Bytes memory, Offset first_size)
        : Disk({}), room_(memory.first(memory.size() - sizeof(Offset))),
          size_(*reinterpret_cast<Offset*>(room_.data() + room_.size())) {
        if (!task::is_restart()) {
            size_ = first_size;
        }
    }

    Result<Offset> size() override { return size_; }

    Result<fs::ConstBytes> view(Offset offset, fs::Bytes buffer, fs::Mode /*mode*/) override {
        return part(offset, buffer.size());
    }

    Result<std::size_t> write(Offset offset, fs::ConstBytes data, fs::Mode /*mode*/) override {
        if (offset >= size_) {
            return fs::fail(fs::Error::no_space);
        }
        const fs::Bytes target = part(offset, data.size());
        std::memcpy(target.data(), data.data(), target.size());
        return target.size();
    }

    Result<void> resize(Offset size) override {
        if (size > room_.size()) {
            return fs::fail(fs::Error::no_space);
        }
        if (size < size_) {
            for (Offset page = size & -l4::page_size; page < size_; page += l4::page_size) {
                l4::unmap(
                    l4::Fpage::make(fs::address_of(room_) + page, l4::page_bits, l4::rights::all));
            }
            std::memset(&room_[size], 0, size_ - size);
        }
        size_ = size;
        publish(*attributes());
        return {};
    }

    [[nodiscard]] unsigned block_bits() const override {
        return std::countr_zero(fs::address_of(room_) | task::max_fpage_size);
    }
    Result<fs::Bytes> map(fs::Extent block, bool /*writable*/) override {
        const fs::Bytes bytes = part(block.offset, block.length);
        return bytes.size() == block.length ? Result<fs::Bytes>(bytes)
                                            : fs::fail(fs::Error::out_of_range);
    }

private:
    [[nodiscard]] fs::Bytes part(Offset offset, Offset length) const {
        offset = std::min(offset, size_);
        return room_.subspan(offset, std::min(length, size_ - offset));
    }

    fs::Bytes room_;
    Offset& size_;
};

class Ramdisk final : public fs::Service {
public:
    explicit Ramdisk(fs::Options keys) : keys_(std::move(keys)) {}

    Result<void> start(std::vector<fs::Handle> /*below*/) override {
        const fs::Bytes memory = task::device_memory();
        disk_ = keys_.flag("grows", false)
                    ? std::make_shared<GrowingDisk>(memory, keys_.number("image_bytes", 0))
                    : std::make_shared<Disk>(memory);
        return {};
    }

    Result<std::shared_ptr<fs::Object>> connect(std::string_view /*label*/,
                                                std::vector<fs::Handle> /*below*/) override {
        return disk_;
    }

private:
    fs::Options keys_;
    std::shared_ptr<Disk> disk_;
};

} // namespace

int main(int argc, char** argv) {
    Ramdisk ramdisk(fs::Options(argc, argv));
    fs::serve(ramdisk);
}
