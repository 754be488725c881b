#include "servers/disk/facts.h"

#include "libfs/server/report.h"

namespace disk {
namespace {

std::string bus_of(const fs::Options& options) {
    return std::string(options.text("bus").value_or("virtio"));
}

} // namespace

fs::Result<void> tell_present(const fs::Options& options) {
    const std::string bus = bus_of(options);
    const Attempt<std::uint64_t> count = count_disks(bus);
    if (!count) {
        task::report(count.error());
        return fs::fail(fs::Error::input_output);
    }
    for (std::uint64_t index = 0; index < *count; ++index) {
        const std::string number = std::to_string(index);
        fs::Fact("present").text("name", bus + number).text("selector", "index=" + number).tell();
    }
    return {};
}

void tell_found(const fs::Options& options, const Found& found) {
    std::string model = found.device->model().c_str();
    model.resize(model.find_last_not_of(' ') + 1);
    fs::Fact("disk")
        .text("name", bus_of(options) + std::to_string(options.number("index", 0)))
        .text("model", model)
        .number("size", found.geometry.sectors * found.geometry.sector_size)
        .flag("is_protected", found.geometry.read_only)
        .flag("read_only", options.flag("read_only", false))
        .flag("is_added", options.text("serial").has_value())
        .tell();
}

} // namespace disk
