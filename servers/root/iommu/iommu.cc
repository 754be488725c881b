#include "servers/root/iommu/iommu.h"

#include <l4/syscalls.h>

#include <algorithm>
#include <map>
#include <memory>

#include "servers/root/devices/news.h"
#include "servers/root/iommu/dmar.h"
#include "servers/root/machine/pci.h"
#include "servers/root/memory/physical_memory.h"

namespace root::iommu {
namespace {

class ThisMachine final : public Platform {
public:
    bool reach(task::Range registers) override { return physical::claim_device(registers); }
    std::uint32_t read(std::uint64_t address) override { return *at<std::uint32_t>(address); }
    void write(std::uint64_t address, std::uint32_t value) override {
        *at<std::uint32_t>(address) = value;
    }

    std::optional<std::uint64_t> allocate_page() override {
        const auto page = physical::allocate(l4::page_bits);
        if (!page) {
            return std::nullopt;
        }
        std::ranges::fill(physical::bytes(*page), 0);
        return page->base();
    }

    volatile std::uint64_t* words(std::uint64_t address) override {
        return at<std::uint64_t>(address);
    }

    void write_back(task::Range memory) override {
        constexpr std::uint64_t line_size = 64;
        for (auto line = memory.start & ~(line_size - 1); line < memory.end(); line += line_size) {
            asm volatile("clflush (%0)" : : "r"(at<char>(line)) : "memory");
        }
        asm volatile("mfence" ::: "memory");
    }

    std::uint64_t microseconds() override { return l4::system_clock(); }

private:
    template <typename T>
    static volatile T* at(std::uint64_t address) {
        return reinterpret_cast<volatile T*>(physical::bytes({address, sizeof(T)}).data());
    }
};

ThisMachine machine;
Dmar dmar;
std::vector<std::unique_ptr<Unit>> units; // as in `dmar`; null where one translates nothing
std::map<pci::Address, std::shared_ptr<Enclosure>> enclosures; // by requester

// With stale translations a device could reach anything, so there is no going on.
void insist(const Unit& unit, const Outcome<>& outcome) {
    if (!outcome) {
        give_up(Status::crash, Line{"the IOMMU at %#lx %s", unit.registers(), outcome.error()});
    }
}

// The processor's own graphics has a unit to itself. It shows the firmware's frame buffer, which
// the table doesn't always reserve, and no driver programs it.
bool serves_only_graphics(std::size_t unit) {
    const Dmar::Unit& described = dmar.units[unit];
    const auto is_graphics = [](const Scope& scope) {
        const auto address = scope.address(pci::bus());
        const pci::Function* function = address ? pci::bus().find(*address) : nullptr;
        return function != nullptr && function->address < 0x100 && function->matches("03");
    };
    return !described.serves_the_rest && described.scopes.size() == 1 &&
           is_graphics(described.scopes.front());
}

Outcome<> start_unit(std::size_t index) {
    if (const auto set_up = units[index]->set_up(); !set_up) {
        return set_up;
    }
    // The firmware may be using these now, as it does a USB keyboard.
    for (const pci::Function& function : pci::bus().functions()) {
        if (!dmar.reserved_for(pci::bus(), function.address).empty() &&
            dmar.unit_of(pci::bus(), function.address) == index && !enclose(function.address)) {
            return std::unexpected("has no room for the firmware's devices");
        }
    }
    return units[index]->translate();
}

void start_units() {
    units.resize(dmar.units.size());
    for (std::size_t index = 0; index < units.size(); ++index) {
        const std::uint64_t registers = dmar.units[index].registers;
        units[index] = std::make_unique<Unit>(machine, registers);
        const bool is_wanted = !serves_only_graphics(index);
        const Outcome<> outcome = is_wanted ? start_unit(index) : Outcome<>{};
        if (is_wanted && outcome) {
            devices::log(Line{"the IOMMU at %#lx is on", registers});
            continue;
        }
        if (!outcome) {
            devices::report(Line{"the IOMMU at %#lx %s, so its devices can reach all memory",
                                 registers, outcome.error()});
            std::erase_if(enclosures, [index](const auto& entry) {
                return entry.second->is_of(*units[index]);
            });
        }
        units[index]->stand_aside();
        units[index].reset();
    }
}

} // namespace

void Enclosure::commit() {
    insist(unit_, unit_.commit(domain_));
}

void start() {
    // START
}

bool translates_for(pci::Address function) {
    const auto index = dmar.unit_of(pci::bus(), function);
    return index && units[*index];
}

protocol::Result<Enclosure*> enclose(pci::Address function) {
    if (!translates_for(function)) {
        return nullptr;
    }
    Unit& unit = *units[dmar.unit_of(pci::bus(), function).value_or(0)];
    const std::vector<pci::Address> names = pci::bus().requesters(function);
    if (!enclosures.contains(names.back())) {
        const auto domain = unit.create_domain();
        if (!domain) {
            return std::unexpected(protocol::Error::no_memory);
        }
        enclosures[names.back()] = std::make_shared<Enclosure>(unit, *domain);
    }
    const std::shared_ptr<Enclosure> enclosure = enclosures[names.back()];
    bool is_whole = true;
    for (const task::Range memory : dmar.reserved_for(pci::bus(), function)) {
        if (physical::is_not_ram(memory)) {
            is_whole = is_whole && enclosure->open(memory, Access::read_write, memory.start);
        } else {
            devices::log(Line{"the DMAR table reserves RAM at %#lx, in vain", memory.start});
        }
    }
    for (const pci::Address name : names) {
        enclosures[name] = enclosure;
        is_whole = is_whole && unit.attach(name, enclosure->domain());
    }
    insist(unit, unit.commit());
    if (!is_whole) {
        return std::unexpected(protocol::Error::no_memory);
    }
    return enclosure.get();
}

Enclosure* enclosure_of(pci::Address requester) {
    const auto found = enclosures.find(requester);
    return found == enclosures.end() ? nullptr : found->second.get();
}

std::vector<Fault> take_faults() {
    std::vector<Fault> faults;
    for (const auto& unit : units) {
        if (unit) {
            std::ranges::copy(unit->take_faults(), std::back_inserter(faults));
        }
    }
    return faults;
}

} // namespace root::iommu
