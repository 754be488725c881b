// Has a PCI function interrupt in the best way that it and the kernel have: by a message (MSI-X, or
// else MSI) on a line of its own, or by its pin, on the line that the firmware noted.
#pragma once

#include <l4/types.h>
#include <task/hardware.h>
#include <task/id.h>

namespace root::pci_interrupts {

// The function must be one that the task has claimed. Tasks that share it get the same line.
[[nodiscard]] task::hardware::InterruptRoute route(task::Id task, l4::Word function);

// Whether that is the message line of one of the task's functions.
[[nodiscard]] bool is_routed_to(task::Id task, l4::Word line);

// Turns off the messages of each function that is left with no task.
void forget(task::Id task);

} // namespace root::pci_interrupts
