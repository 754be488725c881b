// A task's memory, beside malloc. Every size is rounded up to whole pages.
#pragma once

#include <protocol/errors.h>

#include <cstddef>
#include <cstdint>
#include <span>

namespace task {

inline constexpr std::size_t page_size = 4096;
inline constexpr unsigned max_fpage_bits = 20; // Pistachio mishandles larger mappings
inline constexpr std::size_t max_fpage_size = std::size_t{1} << max_fpage_bits;

// Zeroed and present. Aligned to `size` rounded up to a power of two, or to max_fpage_size.
[[nodiscard]] protocol::Result<std::span<std::byte>> allocate(std::size_t size);

// In bytes.
struct MemoryUsage {
    std::size_t free;      // that no task has
    std::size_t room;      // of those, what the app's quota still allows it
    std::size_t root_heap; // in use by the root task's own records
};

// For the app or server in a task slot; by default for the caller's.
[[nodiscard]] protocol::Result<MemoryUsage> memory_usage(std::uint64_t slot = 0);

// The pages of the kernel's own memory that all tasks together hold. Needs the native kernel.
[[nodiscard]] protocol::Result<std::size_t> kernel_pages_in_use();

// Gives back all of one allocate or reserve. Whoever the pages were mapped to loses them.
void release(std::span<std::byte> memory);

// Address space with nothing in it, aligned as by allocate. Empty if none is left.
[[nodiscard]] std::span<std::byte> reserve(std::size_t size);

// The same, for pages that another task maps here and that vanish if it ends. A hole doesn't end
// this task: it reads as zeros, and a write to it goes to the filler page of borrow_window().
[[nodiscard]] std::span<std::byte> reserve_shared(std::size_t size);

// Counts the holes that were met in such memory.
extern volatile unsigned shared_holes;

// The bytes that the manifest's `memory_address` names, present; or none.
std::span<std::byte> device_memory();

// max_fpage_size bytes of aligned address space, for pages that clients lend. A client can take
// those back at any moment, so a fault here doesn't end the task: a filler page fills the hole,
// until the window is next flushed.
std::span<std::byte> borrow_window();

// Moves the pages at the start of the borrow window to `place`, an fpage's worth of memory from
// reserve_shared. False if the first one was missing. For one thread only.
[[nodiscard]] bool keep_borrowed(std::span<std::byte> place);

// Says whether the filler page was used since the last such question, and wipes it if so.
[[nodiscard]] bool take_window_fault();

} // namespace task
