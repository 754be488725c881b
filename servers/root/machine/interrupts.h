// Who has which interrupt line.
//
// The kernel gives a line one handler. That is a driver's thread, or, for a line that drivers
// share, the service thread. It wakes all who wait, and leaves the line masked until one of them
// waits again. So a pin that nobody drops can't starve the system.
#pragma once

#include <l4/types.h>
#include <protocol/errors.h>
#include <task/id.h>

#include <optional>

namespace root::interrupts {

// A free line for messages (MSI), if the kernel has one. With `on_message`, the line is the root
// task's own, and the service thread calls that at each.
[[nodiscard]] std::optional<l4::Word> allot(void (*on_message)() = nullptr);
void release(l4::Word line);

[[nodiscard]] protocol::Result<void> attach(l4::Word line, l4::ThreadId handler);

// On success, `waiter` is answered later, or has been.
[[nodiscard]] protocol::Result<void> await(l4::Word line, l4::ThreadId waiter,
                                           l4::Word microseconds);

[[nodiscard]] bool is_waiting(l4::ThreadId thread);

// False if `sender` is no shared line.
[[nodiscard]] bool handle(l4::ThreadId sender);

// Answers those whose time is up. Gives the microseconds until the next one's is.
[[nodiscard]] std::optional<l4::Word> expire();

void forget(task::Id task);

} // namespace root::interrupts
