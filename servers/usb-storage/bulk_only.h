// One SCSI command over two bulk endpoints (USB Mass Storage Class, Bulk-Only Transport 1.0).
#pragma once

#include "servers/usb-storage/bus.h"
#include "servers/usb-storage/scsi.h"

namespace usb_storage {

struct Job {
    scsi::Command command;
    fs::Bytes in{};
    fs::ConstBytes out{};
};

struct Reply {
    std::optional<scsi::Cause> failure;
    std::size_t moved;   // as the bus has counted
    std::size_t residue; // what the device says that it has not dealt with
};

// NotFound if the handle has lapsed. After Busy, which is a time-out, or InputOutput, the two sides
// are out of step, and the device must be reset.
[[nodiscard]] Result<Reply> carry_out(Bus& bus, Handle handle, std::uint8_t unit, const Job& job,
                                      Microseconds limit);

} // namespace usb_storage
