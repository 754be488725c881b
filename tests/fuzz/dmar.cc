// ACPI's tables of IOMMUs: AMD's IVRS, and DMAR on a bus where every third function is a bridge.
#include "servers/root/iommu/dmar.h"

#include "servers/root/iommu/amd.h"
#include "tests/fuzz/fuzz.h"

namespace fuzz {
namespace {

struct Bridges final : root::pci::ConfigurationSpace {
    std::uint32_t read(root::pci::Address address, unsigned offset, unsigned /*width*/) override {
        if (address >= 0x300) {
            return ~0U;
        }
        return offset == 0x0E ? (address % 3 == 0 ? 1 : 0) : 0x0002'0100 + (address & 0xFF00U);
    }
    void write(root::pci::Address /*address*/, unsigned /*offset*/, unsigned /*width*/,
               std::uint32_t /*value*/) override {
        INVARIANT(false);
    }
    void pause(std::uint64_t /*microseconds*/) override {}
};

constexpr task::Range memory{0, std::uint64_t{1} << 46};

// Every AMD unit is on, and stays so.
struct Registers final : root::iommu::Platform {
    task::Range reached{};

    bool reach(task::Range registers) override {
        INVARIANT(registers.start % 4096 == 0 && memory.contains(registers));
        reached = registers;
        return true;
    }
    std::uint32_t read(std::uint64_t address) override {
        INVARIANT(reached.contains(address));
        return 1;
    }
    void write(std::uint64_t address, std::uint32_t /*value*/) override { read(address); }
    std::optional<std::uint64_t> allocate_page() override { return std::nullopt; }
    volatile std::uint64_t* words(std::uint64_t /*address*/) override { return nullptr; }
    void write_back(task::Range /*memory*/) override {}
    std::uint64_t microseconds() override { return 0; }
};

} // namespace

void try_dmar(std::string_view input) {
    static Bridges space;
    static const root::pci::Bus bus{space};
    const std::span table{reinterpret_cast<const std::uint8_t*>(input.data()), input.size()};
    Registers amd;
    INVARIANT(root::iommu::switch_off_amd_units(amd, table) == (amd.reached.size == 0));

    const auto dmar = root::iommu::parse_dmar(table);
    if (!dmar) {
        INVARIANT(is_printable(dmar.error()));
        return;
    }
    for (const auto& unit : dmar->units) {
        INVARIANT(unit.registers % 4096 == 0 && memory.contains(unit.registers));
    }
    for (const root::pci::Address function : {0x0000, 0x0010, 0x00A0, 0x0108, 0x0200}) {
        const auto unit = dmar->unit_of(bus, function);
        INVARIANT(!unit || *unit < dmar->units.size());
        for (const task::Range range : dmar->reserved_for(bus, function)) {
            INVARIANT((range.start | range.size) % 4096 == 0 && range.size != 0);
            INVARIANT(memory.contains(range));
        }
    }
    const auto source = dmar->find_io_apic(bus, 0);
    INVARIANT(!source || source->unit < dmar->units.size());
}

} // namespace fuzz
