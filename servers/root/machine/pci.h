// This machine's PCI configuration space. An access takes two steps through one pair of ports, so
// only the service thread makes them.
#pragma once

#include "servers/root/devices/pci_bus.h"

namespace root::pci {

[[nodiscard]] ConfigurationSpace& space();

// Scanned at the first call, so a run without devices doesn't wait for that.
[[nodiscard]] Bus& bus();

} // namespace root::pci
