// A task's mailbox, and its bell: see <task/family.h>.
#pragma once

#include <task/family.h>

#include "servers/root/tasks/task.h"

namespace root {

// Null unless the task is loaded.
[[nodiscard]] task::family::Mailbox* mailbox_of(const Task& task);

// Counts a ring, and wakes all the task's threads that wait for one.
void ring(Task& task);

// Puts a signal in the mailbox if the task takes it itself. True if it is to die of it instead.
[[nodiscard]] bool post_signal(Task& task, int signal, task::Id sender);

// For a child that is about to be halted: adds its processor time to that of its parent's children.
void pass_time_on(const Task& child, Task& parent);

} // namespace root
