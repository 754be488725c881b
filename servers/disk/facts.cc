#include "servers/disk/facts.h"

#include <algorithm>

#include "libfs/server/report.h"
#include "servers/disk/usb.h"

namespace disk {
namespace {

constexpr Microseconds settling_limit = 5 * second;

std::string bus_of(const fs::Options& options) {
    return std::string(options.text("bus").value_or("virtio"));
}

Attempt<> tell_each(const std::string& bus) {
    const auto tell = [&](std::uint64_t number) {
        fs::Fact("present").text("name", bus + std::to_string(number)).tell();
    };
    if (bus == "usb") {
        for (const protocol::UsbMedium& medium : TRY(list_usb_media(settling_limit))) {
            if (medium.serial != 0) {
                tell(medium.serial);
            } else {
                fs::Fact("present").text("obstacle", still_starting(medium)).tell();
            }
        }
    } else {
        std::ranges::for_each(TRY(list_disks(bus)), tell);
    }
    return {};
}

} // namespace

fs::Result<void> tell_present(const fs::Options& options) {
    const Attempt<> told = tell_each(bus_of(options));
    if (!told) {
        task::report(told.error());
        return fs::fail(fs::Error::input_output);
    }
    return {};
}

void tell_found(const fs::Options& options, const Found& found, fs::Offset image_bytes) {
    std::string model = found.device->model().c_str();
    model.resize(model.find_last_not_of(' ') + 1);
    fs::Fact("disk")
        .text("name", bus_of(options) + std::to_string(found.number))
        .text("model", model)
        .number("size", image_bytes != 0 ? image_bytes
                                         : found.geometry.sectors * found.geometry.sector_size)
        .flag("is_protected", found.geometry.read_only)
        .flag("read_only", options.flag("read_only", false))
        .flag("is_added", options.text("serial").has_value())
        .tell();
}

} // namespace disk
