// PCI functions. A driver can read the IDs and the class of each, and use those that its
// description names: all of them while it starts, and afterwards the ones that it has claimed.
#pragma once

#include <optional>
#include <vector>

#include "libfs/driver/memory.h"

namespace driver::pci {

class Function {
public:
    explicit Function(std::uint16_t address) : address_(address) {}

    // All ones if nothing is there, or the function is not this driver's.
    [[nodiscard]] std::uint32_t read(unsigned offset, unsigned width) const;
    void write(unsigned offset, unsigned width, std::uint32_t value) const;

    [[nodiscard]] std::uint32_t vendor() const { return read(0, 2); }
    [[nodiscard]] std::uint32_t device() const { return read(2, 2); }
    [[nodiscard]] std::uint32_t class_code() const { return read(8, 4) >> 8; }
    [[nodiscard]] unsigned bus() const { return address_ >> 8; }
    [[nodiscard]] std::uint16_t address() const { return address_; }
    [[nodiscard]] std::string name() const;

    // The offsets of the capabilities with this ID.
    [[nodiscard]] std::vector<unsigned> capabilities(unsigned id) const;

    // False if another server has that unit.
    [[nodiscard]] bool claim(unsigned unit) const;

    [[nodiscard]] Attempt<Registers> map(unsigned bar, std::uint64_t offset,
                                         std::size_t size) const;

    // Allows DMA and the interrupt pin. Call it once the device has forgotten the firmware's
    // queues, whose memory is now someone else's.
    void enable() const;

private:
    std::uint16_t address_;
};

// Every function but bridges, in the order of their addresses.
class Scan {
public:
    [[nodiscard]] std::optional<Function> next();

private:
    unsigned address_ = 0;
};

} // namespace driver::pci
