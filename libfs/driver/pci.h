// PCI functions, as the firmware has set them up.
#pragma once

#include <optional>
#include <vector>

#include "libfs/driver/memory.h"

namespace driver::pci {

class Function {
public:
    explicit Function(std::uint16_t address) : address_(address) {}

    // All ones if nothing is there.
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

    [[nodiscard]] std::optional<unsigned> interrupt_line() const;

    // False if another server has that unit.
    [[nodiscard]] bool claim(unsigned unit) const;

    // Powers the function up and has it answer at its memory addresses.
    void wake() const;

    [[nodiscard]] Attempt<Registers> map(unsigned bar, std::uint64_t offset,
                                         std::size_t size) const;

    // Allows DMA and the interrupt pin. Call it once the device has forgotten the firmware's
    // queues, whose memory is now someone else's.
    void enable() const;

private:
    std::uint16_t address_;
};

// Every function, in the order of their addresses. It tries each bus number, and so also finds what
// is behind bridges, and on further root buses.
class Scan {
public:
    [[nodiscard]] std::optional<Function> next();

    // Has the bridges on the way to a function that next() gave pass its memory accesses and DMA.
    void open_bridges_to(const Function& function) const;

private:
    unsigned address_ = 0;
    std::vector<Function> bridges_;
};

} // namespace driver::pci
