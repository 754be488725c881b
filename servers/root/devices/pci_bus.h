// The PCI functions of segment 0, with the addresses and bus numbers that the firmware gave them.
// Plain C++.
#pragma once

#include <task/startup.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace root::pci {

using Address = std::uint16_t; // bus << 8 | device << 3 | function

[[nodiscard]] std::string name_of(Address address);

class ConfigurationSpace {
public:
    [[nodiscard]] virtual std::uint32_t read(Address address, unsigned offset, unsigned width) = 0;
    virtual void write(Address address, unsigned offset, unsigned width, std::uint32_t value) = 0;
    virtual void pause(std::uint64_t microseconds) = 0;

protected:
    ~ConfigurationSpace() = default;
};

struct Function {
    Address address;
    std::uint16_t vendor;
    std::uint16_t device;
    std::uint32_t class_code;
    bool is_endpoint;

    // Of a bridge, the buses behind it. Otherwise none.
    unsigned first_bus = 1;
    unsigned last_bus = 0;

    // Where it answers. Known once it is prepared.
    bool is_prepared = false;
    std::vector<task::Range> memory{};
    std::vector<task::Range> ports{};

    [[nodiscard]] bool leads_to(Address other) const {
        return first_bus <= other >> 8U && other >> 8U <= last_bus;
    }
    [[nodiscard]] bool matches(std::string_view pattern) const;
};

class Bus {
public:
    // Tries each bus number, and so also finds further root buses. Writes nothing.
    explicit Bus(ConfigurationSpace& space);

    // In the order of their addresses.
    [[nodiscard]] std::span<const Function> functions() const { return functions_; }
    [[nodiscard]] const Function* find(Address address) const;

    // Powers an endpoint up, measures its BARs, and has it and the bridges before it answer.
    void prepare(Address address);

    // Whether a BAR of another function starts in these pages.
    [[nodiscard]] bool has_neighbour(Address address, task::Range pages) const;

    // A driver's write. False if it could move the function, rename it, or aim its interrupts.
    [[nodiscard]] bool write_for_driver(Address address, unsigned offset, unsigned width,
                                        std::uint32_t value);
    [[nodiscard]] static bool starts_dma(unsigned offset, std::uint32_t value);

    [[nodiscard]] unsigned capability(Address address, unsigned id) const; // 0 if it has none

    void stop_messages(Address address);
    void silence(Address address); // ends its DMA and all its interrupts

    // The names under which its requests may reach an IOMMU. Functions that can't be told apart
    // there have the same last one.
    [[nodiscard]] std::vector<Address> requesters(Address address) const;

    // The first `size` bytes from `start` on, aligned alike, that no bridge takes for its own.
    // `start` is at least 4 GiB.
    [[nodiscard]] std::uint64_t find_hole(std::uint64_t start, std::uint64_t size) const;

private:
    struct Bar {
        unsigned offset;
        bool is_ports;
        bool is_wide;
        std::uint64_t start;
    };

    [[nodiscard]] std::vector<Bar> bars(const Function& function) const;
    [[nodiscard]] std::uint64_t measure(Address address, const Bar& bar);
    [[nodiscard]] std::vector<unsigned> capabilities(Address address) const;
    [[nodiscard]] unsigned guarded_size(Address address, unsigned capability) const;
    void wake(Address address);
    void change(Address address, unsigned offset, std::uint32_t cleared, std::uint32_t set);

    ConfigurationSpace& space_;
    std::vector<Function> functions_;
};

} // namespace root::pci
