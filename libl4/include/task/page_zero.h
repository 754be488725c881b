// Address 0, which a task normally leaves empty.
#pragma once

#include <cstddef>
#include <span>

namespace task {

// Shows one aligned, present page there as well, read-only. It is for libraries that were compiled
// for Linux and read their stack canary at %fs:0x28, since %fs has the base 0 here. The price is
// that reading through a null pointer no longer ends the task.
void show_at_address_zero(std::span<std::byte> page);

} // namespace task
