// A thread's block, at %fs. Its _Thread_local variables lie just below it.
#pragma once

#include <cstddef>
#include <span>

namespace task::runtime {

// Bytes to set aside for each thread; 0 if the program has no use for a block.
std::size_t thread_block_size();

// Makes the calling thread's in zeroed memory of that size.
void install_thread_block(std::span<std::byte> memory);

// Before the constructors.
void install_main_thread_block();

// False, with a report, if a second thread would have the first's _Thread_local variables.
bool check_thread_locals_are_private();

// From the local pager. Shows one aligned, present page there as well, read-only.
void show_at_address_zero(std::span<std::byte> page);

} // namespace task::runtime
