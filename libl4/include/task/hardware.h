// Devices, for drivers: the console, and tasks with `driver=1` in the manifest. Each gets only its
// own devices, and their I/O ports (<l4/ports.h>). idl/hardware.idl has the rules and the limits.
#pragma once

#include <l4/types.h>
#include <protocol/errors.h>
#include <task/id.h>

#include <cstddef>
#include <cstdint>
#include <span>

namespace task::hardware {

// A device's registers, present, at any alignment. How they are cached is left to the firmware's
// memory type ranges.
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

// The first function at `from` or behind it; not_found after the last.
[[nodiscard]] protocol::Result<std::uint16_t> find_pci(unsigned from);

// Gives busy if another task has that unit of the function. A server claims as it starts.
[[nodiscard]] protocol::Result<void> claim_pci(std::uint16_t function, unsigned unit);

// Whether another task has a unit of a function that this one has claimed.
[[nodiscard]] protocol::Result<bool> is_pci_shared(std::uint16_t function);

enum class Loan : std::uint64_t {};

// For any task: lets a driver's devices reach whole pages of its own memory, until it recalls or
// releases them. not_supported unless an IOMMU can hold those devices to that.
[[nodiscard]] protocol::Result<Loan> lend(l4::ThreadId driver, std::span<const std::byte> pages,
                                          bool writable);
void recall(Loan loan);

struct OpenLoan {
    std::uint64_t address; // for the device; above 4 GiB
    std::size_t size;
    bool writable;
};

// For the driver. A recalled loan leads to a filler page until it is closed.
[[nodiscard]] protocol::Result<OpenLoan> open_loan(Id lender, Loan loan);
void close_loan(Loan loan);

enum class InterruptKind : std::uint8_t { none, pin, msi, msi_x };

struct InterruptRoute {
    InterruptKind kind = InterruptKind::none;
    unsigned line = 0;
};

// Sets up the interrupt of a function that is claimed. Of MSI-X, it is the first entry.
[[nodiscard]] protocol::Result<InterruptRoute> route_interrupt(std::uint16_t function);

// For a line with one device. The calling thread gets a message from l4::ThreadId::interrupt(line)
// at each interrupt, and unmasks the line with an empty answer. MSI and MSI-X take no answer.
[[nodiscard]] protocol::Result<void> attach_interrupt(unsigned line);

// For a line that devices share. True if it fired, perhaps for another's device; false if the time
// ran out. Quieten the device before waiting again.
[[nodiscard]] protocol::Result<bool> await_interrupt(unsigned line, std::uint64_t microseconds);

} // namespace task::hardware
