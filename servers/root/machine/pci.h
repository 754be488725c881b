// This machine's PCI configuration space. An access takes two steps through one pair of ports, so
// only the service thread makes them.
#pragma once

#include <l4/types.h>
#include <protocol/errors.h>

#include "servers/root/devices/pci_bus.h"

namespace root::pci {

[[nodiscard]] protocol::Result<void> check(l4::Word function, l4::Word offset, l4::Word width);

[[nodiscard]] protocol::Result<l4::Word> read(l4::Word function, l4::Word offset, l4::Word width);
[[nodiscard]] protocol::Result<void> write(l4::Word function, l4::Word offset, l4::Word width,
                                           l4::Word value);

// Scanned at the first call, so a run without devices doesn't wait for that.
[[nodiscard]] Bus& bus();

} // namespace root::pci
