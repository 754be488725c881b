// PCI configuration space. An access takes two steps through one pair of ports, so only the service
// thread makes them.
#pragma once

#include <l4/types.h>
#include <protocol/errors.h>
#include <task/id.h>

namespace root::pci {

[[nodiscard]] protocol::Result<l4::Word> read(l4::Word function, l4::Word offset, l4::Word width);
[[nodiscard]] protocol::Result<void> write(l4::Word function, l4::Word offset, l4::Word width,
                                           l4::Word value);

[[nodiscard]] protocol::Result<void> claim(task::Id task, l4::Word function, l4::Word unit);

// Ends a task's claims, and silences each function that is left with none.
void forget(task::Id task);

} // namespace root::pci
