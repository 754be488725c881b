// A disk in memory: one file of a fixed size, whose bytes the root task provides.
#include <protocol/device.h>
#include <task/memory.h>

#include "libfs/server/object.h"

namespace {

constexpr fs::Offset block_size = 512;

class Disk final : public fs::Object {
public:
    explicit Disk(fs::Bytes bytes) : Object(bytes) {}

    fs::Result<fs::Attributes> attributes() override {
        fs::Attributes attributes{};
        attributes.kind = protocol::kind_file;
        attributes.size = attributes.allocated = resident().size();
        attributes.block_size = block_size;
        attributes.identity = 1;
        return attributes;
    }

    fs::Result<fs::VolumeStatus> volume() override {
        fs::VolumeStatus status{};
        status.flags = protocol::volume_writes_through;
        status.block_size = block_size;
        status.blocks = resident().size() / block_size;
        return status;
    }

    [[nodiscard]] bool publishes() const override { return true; }
    fs::Result<void> flush() override { return {}; }
};

class Ramdisk final : public fs::Service {
public:
    fs::Result<void> start(std::vector<fs::Handle> /*below*/) override {
        disk_ = std::make_shared<Disk>(task::device_memory());
        return {};
    }

    fs::Result<std::shared_ptr<fs::Object>> connect(std::string_view /*label*/,
                                                    std::vector<fs::Handle> /*below*/) override {
        return disk_;
    }

private:
    std::shared_ptr<Disk> disk_;
};

} // namespace

int main() {
    Ramdisk ramdisk;
    fs::serve(ramdisk);
}
