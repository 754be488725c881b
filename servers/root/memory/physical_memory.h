// All the memory that the root task has from sigma0. It lies in one window of root's own space, at
// the offset of its physical address, and is mapped on to tasks from there.
//
// RAM is asked for only as it is needed, so a large machine costs neither time nor kernel memory.
// Only the service thread may come here, and so only it may use the heap.
#pragma once

#include <l4/types.h>
#include <task/startup.h>

#include <optional>
#include <span>

namespace root::physical {

// Asks sigma0 for the pages of a range. Must precede the first allocation, which could take them.
[[nodiscard]] bool claim(task::Range range);

// Whether whole pages are all a device's or the firmware's.
[[nodiscard]] bool is_not_ram(task::Range pages);

// Claims such pages, at any time.
[[nodiscard]] bool claim_device(task::Range pages);

// The largest free block of at most 2^size_bits bytes. It holds whatever it held before.
[[nodiscard]] std::optional<l4::Fpage> allocate(unsigned size_bits);

// What allocate() can still give in all, at the least.
[[nodiscard]] l4::Word free_bytes();

// Takes a block back from every task that has it mapped.
void revoke(l4::Fpage block);

// Revokes an allocated block and frees it.
void release(l4::Fpage block);

// Where the root task sees claimed or allocated memory.
[[nodiscard]] l4::Fpage in_window(l4::Fpage block);
[[nodiscard]] std::span<char> bytes(task::Range range);
[[nodiscard]] std::span<char> bytes(l4::Fpage block);

// sbrk, for the root task's own heap. Null when memory has run out.
[[nodiscard]] void* move_break(std::ptrdiff_t change);

} // namespace root::physical
