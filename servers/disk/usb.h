// A medium in a USB stick, disk or card reader, by way of the `usb-storage` server, which is this
// server's one `on`. This task drives no hardware then.
#pragma once

#include <protocol/usb_media.h>

#include "servers/disk/drivers.h"

namespace disk {

// In the order of their indexes. It waits, up to `limit`, for what has just been plugged in.
[[nodiscard]] Attempt<std::vector<protocol::UsbMedium>> list_usb_media(Microseconds limit);

// What to say of one whose serial number is 0. Those come last.
[[nodiscard]] std::string still_starting(const protocol::UsbMedium& medium);

// By its serial number, or if that is 0 by its index. This server and its successors never have
// another.
[[nodiscard]] Attempt<Found> find_usb_disk(std::uint64_t serial, std::uint64_t index,
                                           Microseconds limit);

} // namespace disk
