// Devices, for drivers: the console, and tasks with `driver=1` in the manifest. Those also have the
// I/O ports (<l4/ports.h>). Anyone else gets access_denied. idl/hardware.idl has the limits.
#pragma once

#include <protocol/errors.h>

#include <cstddef>
#include <cstdint>
#include <span>

namespace task::hardware {

// A device's or the firmware's memory, present, at any alignment. RAM is refused. How it is cached
// is left to the firmware's memory type ranges.
[[nodiscard]] protocol::Result<std::span<std::byte>> map(std::uint64_t physical, std::size_t size);

struct DmaMemory {
    std::span<std::byte> bytes;
    std::uint64_t physical;
};

// Zeroed, present, contiguous and page-aligned, for as long as the task lives.
[[nodiscard]] protocol::Result<DmaMemory> allocate_dma(std::size_t size);

// Configuration space. `function` is bus << 8 | device << 3 | function, and `width` is in bytes.
[[nodiscard]] protocol::Result<std::uint32_t> read_pci(std::uint16_t function, unsigned offset,
                                                       unsigned width);
[[nodiscard]] protocol::Result<void> write_pci(std::uint16_t function, unsigned offset,
                                               unsigned width, std::uint32_t value);

// Gives busy if another task has that unit of the function.
[[nodiscard]] protocol::Result<void> claim_pci(std::uint16_t function, unsigned unit);

// For a line with one device. The calling thread gets a message from l4::ThreadId::interrupt(line)
// at each interrupt, and unmasks the line with an empty answer.
[[nodiscard]] protocol::Result<void> attach_interrupt(unsigned line);

// For a line that devices share. True if it fired, perhaps for another's device; false if the time
// ran out. Quieten the device before waiting again.
[[nodiscard]] protocol::Result<bool> await_interrupt(unsigned line, std::uint64_t microseconds);

} // namespace task::hardware
