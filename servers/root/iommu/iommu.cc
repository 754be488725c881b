#include "servers/root/iommu/iommu.h"

#include <l4/interrupt_routes.h>
#include <l4/syscalls.h>

#include <algorithm>
#include <map>
#include <memory>
#include <ranges>
#include <set>

#include "servers/root/devices/news.h"
#include "servers/root/iommu/amd.h"
#include "servers/root/iommu/dmar.h"
#include "servers/root/machine/interrupts.h"
#include "servers/root/machine/pc.h"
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

constexpr std::uint32_t message_addresses = 0xFEE00000;

ThisMachine machine;
Dmar dmar;
std::vector<std::unique_ptr<Unit>> units; // as in `dmar`; null where one translates nothing
std::map<pci::Address, std::shared_ptr<Enclosure>> enclosures; // by requester
std::set<pci::Address> enclosed;                               // functions, under all their names
bool remaps_interrupts = false;

Unit* unit_of(pci::Address function) {
    const auto index = dmar.unit_of(pci::bus(), function);
    return index ? units[*index].get() : nullptr;
}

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

auto running_units() {
    return units | std::views::filter([](const auto& unit) { return unit != nullptr; });
}

// The kernel has a line's entry at the line's number.
void set_route(Unit& unit, l4::Word line, const l4::InterruptRoute& target, pci::Address first,
               pci::Address last) {
    const Route route{first, last, target.vector, target.destination, target.is_level};
    insist(unit, unit.set_route(std::uint8_t(line), route, target.is_x2apic));
}

// False if the table has no running unit for an I/O APIC, whose lines would then be lost.
bool route_wired_lines() {
    for (l4::Word line = 0; line < l4::first_message_line; ++line) {
        const auto target = l4::interrupt_route(line);
        if (!target) {
            continue;
        }
        const auto source = dmar.find_io_apic(pci::bus(), target->io_apic);
        if (!source || !units[source->unit]) {
            return false;
        }
        set_route(*units[source->unit], line, *target, source->address, source->address);
    }
    return true;
}

void start_remapping(bool x2apic) {
    const auto can = [x2apic](const auto& unit) { return unit->can_remap_interrupts(x2apic); };
    remaps_interrupts =
        dmar.remaps_interrupts && std::ranges::all_of(running_units(), can) && route_wired_lines();
    if (!remaps_interrupts) {
        devices::log(Line{"the IOMMU does not remap interrupts, so a device can forge them"});
        return;
    }
    for (const auto& unit : running_units()) {
        insist(*unit, unit->remap_interrupts(x2apic));
    }
    static_cast<void>(l4::remap_interrupts());
    devices::log(Line{"the IOMMU remaps interrupts"});
}

} // namespace

void Enclosure::commit() {
    insist(unit_, unit_.commit(domain_));
}

void start(void (*on_fault)()) {
    if (!switch_off_amd_units(machine, this_pc::tables().find("IVRS"))) {
        devices::report(Line{"the firmware's AMD IOMMU stays on, and may block devices"});
    }
    if (!this_pc::tables().lists("DMAR")) {
        return;
    }
    const auto table = this_pc::tables().find("DMAR");
    auto parsed = table.empty() ? std::unexpected("is damaged") : parse_dmar(table);
    if (!parsed) {
        devices::report(
            Line{"ACPI's DMAR table %s, so devices can reach all memory", parsed.error()});
        return;
    }
    dmar = *std::move(parsed);
    start_units();
    // With no line, faults are still found within a second.
    const auto line = running_units().empty() ? std::nullopt : interrupts::allot(on_fault);
    if (const auto target = line ? l4::interrupt_route(*line) : std::nullopt) {
        const std::uint64_t processor = target->destination;
        const std::uint64_t address =
            (processor >> 8 << 40) | message_addresses | (processor & 0xFF) << 12;
        for (const auto& unit : running_units()) {
            unit->signal_faults(address, target->vector);
        }
        start_remapping(target->is_x2apic);
    }
}

bool translates_for(pci::Address function) {
    return unit_of(function) != nullptr;
}

protocol::Result<Enclosure*> enclose(pci::Address function) {
    if (!translates_for(function)) {
        return nullptr;
    }
    if (enclosed.contains(function)) {
        return enclosure_of(function);
    }
    Unit& unit = *unit_of(function);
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
            devices::log(
                Line{"the DMAR table reserves RAM at %#lx, which stays closed", memory.start});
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
    enclosed.insert(function);
    return enclosure.get();
}

Enclosure* enclosure_of(pci::Address requester) {
    const auto found = enclosures.find(requester);
    return found == enclosures.end() ? nullptr : found->second.get();
}

std::optional<Message> allow_message(pci::Address function, l4::Word line) {
    constexpr std::uint32_t remappable = 1U << 4;
    constexpr std::uint32_t data_adds_to_index = 1U << 3;
    const auto target = l4::interrupt_route(line);
    if (!target) {
        return std::nullopt;
    }
    Unit* const unit = unit_of(function);
    if (unit != nullptr && remaps_interrupts) {
        const auto [first, last] = std::ranges::minmax(pci::bus().requesters(function));
        set_route(*unit, line, *target, first, last);
        return Message{
            message_addresses | std::uint32_t(line) << 5 | remappable | data_adds_to_index, 0};
    }
    if (target->destination > 0xFE || (unit != nullptr && unit->blocks_plain_interrupts())) {
        return std::nullopt;
    }
    return Message{message_addresses | target->destination << 12, target->vector};
}

std::vector<Fault> take_faults() {
    std::vector<Fault> faults;
    for (const auto& unit : running_units()) {
        std::ranges::copy(unit->take_faults(), std::back_inserter(faults));
    }
    return faults;
}

} // namespace root::iommu
