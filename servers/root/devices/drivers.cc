#include "servers/root/devices/drivers.h"

#include <l4/port_ranges.h>
#include <task/memory.h>

#include <algorithm>
#include <bit>
#include <list>

#include "libfs/common/result.h"
#include "servers/root/devices/loans.h"
#include "servers/root/devices/news.h"
#include "servers/root/machine/pci.h"
#include "servers/root/memory/physical_memory.h"

namespace root::devices {
namespace {

using protocol::Error;
using protocol::Result;

constexpr unsigned line_register = 0x3C;

std::list<Driver> drivers; // also those of which only remains are left

task::Range whole_pages(task::Range range) {
    const l4::Word start = range.start & ~(l4::page_size - 1);
    return {start, range.size == 0 ? 0 : task::round_up(range.end() - start, l4::page_size)};
}

task::Range range_of(l4::Fpage block) {
    return {block.base(), block.size()};
}

// A device finds DMA memory at its physical address, so a driver is the same with no IOMMU.
Result<void> open_dma(iommu::Enclosure& enclosure, l4::Fpage block) {
    const bool is_open = enclosure.open(range_of(block), iommu::Access::read_write, block.base());
    enclosure.commit();
    return is_open ? Result<void>{} : std::unexpected(Error::no_memory);
}

Result<void> open_ports(task::Id task, const std::vector<task::Range>& ports) {
    for (const task::Range range : ports) {
        if (l4::open_ports({task.raw}, range.start, range.size) != l4::Error::none) {
            return std::unexpected(Error::no_memory);
        }
    }
    return {};
}

void free_remains_if(auto can_go) {
    collect_faults(); // while the remains still show that no living driver is to blame
    drivers.remove_if([&](Driver& driver) {
        if (driver.is_alive() || !can_go(driver)) {
            return false;
        }
        driver.free_remains();
        return true;
    });
}

std::string describe(const iommu::Fault& fault) {
    std::array<char, 64> text{};
    if (fault.kind == iommu::Fault::Kind::interrupt) {
        return "raise an interrupt that is not its own";
    }
    sniprintf(text.data(), text.size(), "%s the page at %#lx",
              fault.kind == iommu::Fault::Kind::read ? "read" : "write to", fault.page);
    return text.data();
}

// Nobody is to blame for it, so it is told once, and stopped unless someone has a use for it.
void note_stray(const iommu::Fault& fault) {
    static std::set<pci::Address> known;
    const pci::Function* function = pci::bus().find(fault.requester);
    if (function != nullptr && function->is_endpoint && !function->is_prepared &&
        iommu::enclosure_of(fault.requester) == nullptr) {
        pci::bus().silence(fault.requester);
    }
    if (constexpr std::size_t most = 64;
        known.size() < most && known.insert(fault.requester).second) {
        log(Line{"the IOMMU blocked the device %s, which tried to %s",
                 pci::name_of(fault.requester).c_str(), describe(fault).c_str()});
    }
}

} // namespace

bool Driver::is_entitled_to(pci::Address function) const {
    if (entitlement_.patterns.empty()) {
        return false;
    }
    l4::Word index = 0;
    for (const pci::Function& each : pci::bus().functions()) {
        const bool matches =
            std::ranges::any_of(entitlement_.patterns,
                                [&](const std::string& pattern) { return each.matches(pattern); });
        if (each.address == function) {
            return matches && entitlement_.index.value_or(index) == index;
        }
        index += matches ? 1 : 0;
    }
    return false;
}

const Driver* Driver::other_holder(pci::Address function) const {
    const auto found = std::ranges::find_if(drivers, [&](const Driver& other) {
        return &other != this && other.has_claimed(function);
    });
    return found == drivers.end() ? nullptr : &*found;
}

Result<void> Driver::reach(pci::Address function) const {
    if (has_claimed(function)) {
        return {};
    }
    if (has_started_ || !is_entitled_to(function)) {
        return std::unexpected(Error::access_denied);
    }
    const Driver* holder = other_holder(function);
    if (holder != nullptr && !shares_with(*holder)) {
        return std::unexpected(Error::busy);
    }
    pci::bus().prepare(function);
    return {};
}

bool Driver::has_claimed(pci::Address function) const {
    return is_alive() && claims_.contains(function);
}

bool Driver::may_listen(l4::Word line) const {
    return std::ranges::count(entitlement_.lines, line) != 0;
}

Result<l4::Word> Driver::map(task::Range pages) {
    const auto holds = [pages](task::Range range) { return whole_pages(range).contains(pages); };
    std::optional<pci::Address> owner;
    if (!holds(entitlement_.registers)) {
        const auto functions = pci::bus().functions();
        const auto found = std::ranges::find_if(functions, [&](const pci::Function& function) {
            return std::ranges::any_of(function.memory, holds) && reach(function.address);
        });
        if (found == functions.end()) {
            return std::unexpected(Error::access_denied);
        }
        owner = found->address;
        // Without an IOMMU its device could reach the neighbour anyway.
        if (iommu::translates_for(*owner) && pci::bus().has_neighbour(*owner, pages)) {
            report(Line{"the firmware has put the registers of %s in a page with another device's",
                        pci::name_of(*owner).c_str()});
            return std::unexpected(Error::access_denied);
        }
    }
    if (!physical::claim_device(pages)) {
        return std::unexpected(Error::access_denied);
    }
    const task::Range addresses = memory_->attach(pages);
    if (owner && !has_claimed(*owner)) {
        mappings_.push_back({*owner, addresses});
    }
    return addresses.start;
}

Result<std::pair<l4::Word, l4::Word>> Driver::allocate_dma(l4::Word size) {
    const auto block =
        physical::allocate(std::max(unsigned(std::bit_width(size - 1)), unsigned{l4::page_bits}));
    if (block && block->size() < size) {
        physical::release(*block);
    }
    if (!block || block->size() < size) {
        return std::unexpected(Error::no_memory);
    }
    dma_.push_back(*block);
    std::ranges::fill(physical::bytes(*block), 0);
    for (iommu::Enclosure* enclosure : enclosures_) {
        TRY(open_dma(*enclosure, *block));
    }
    return {{memory_->attach(range_of(*block)).start, block->base()}};
}

Result<l4::Word> Driver::read(pci::Address function, unsigned offset, unsigned width) {
    constexpr unsigned identity = 0x00;
    constexpr unsigned class_code = 0x08;
    if (const unsigned word = offset & ~3U; word != identity && word != class_code) {
        TRY(reach(function));
    }
    return pci::space().read(function, offset, width);
}

Result<void> Driver::write(pci::Address function, unsigned offset, unsigned width,
                           std::uint32_t value) {
    TRY(reach(function));
    if (pci::Bus::starts_dma(offset, value)) {
        if (!has_claimed(function)) {
            return std::unexpected(Error::access_denied);
        }
        answer_for(claims_.at(function));
    }
    if (!pci::bus().write_for_driver(function, offset, width, value)) {
        return std::unexpected(Error::access_denied);
    }
    return {};
}

Result<void> Driver::claim(pci::Address function, l4::Word unit) {
    TRY(reach(function));
    for (const Driver& other : drivers) {
        if (other.has_claimed(function) && other.claims_.at(function).units.contains(unit)) {
            return &other == this ? Result<void>{} : std::unexpected(Error::busy);
        }
    }
    if (has_started_) {
        return std::unexpected(Error::access_denied);
    }
    if (!has_claimed(function)) {
        iommu::Enclosure* enclosure = TRY(iommu::enclose(function));
        if (enclosure != nullptr) {
            enclosures_.insert(enclosure);
            for (const l4::Fpage block : dma_) {
                TRY(open_dma(*enclosure, block));
            }
        }
        if (other_holder(function) == nullptr) {
            pci::bus().stop_messages(function); // the pin is dead while they are on
        }
        for (Driver& other : drivers) {
            if (&other != this && other.is_alive() && !shares_with(other)) {
                other.unmap_unclaimed(function);
            }
        }
        claims_[function].enclosure = enclosure;
        entitlement_.lines.push_back(pci::space().read(function, line_register, 1));
    }
    claims_[function].units.insert(unit);
    return open_ports(id, pci::bus().find(function)->ports);
}

std::set<iommu::Enclosure*> Driver::enclosures_for_loans() const {
    const bool are_all_enclosed = std::ranges::all_of(
        claims_, [](const auto& claim) { return claim.second.enclosure != nullptr; });
    return are_all_enclosed ? enclosures_ : std::set<iommu::Enclosure*>{};
}

void Driver::answer_for(Claim& claim) {
    if (!claim.is_answered_for && claim.enclosure != nullptr) {
        collect_faults();
    }
    claim.is_answered_for = true;
}

std::optional<pci::Address> Driver::answers_for(const iommu::Enclosure* enclosure) const {
    for (const auto& [function, claim] : claims_) {
        if (is_alive() && claim.is_answered_for && claim.enclosure == enclosure) {
            return function;
        }
    }
    return std::nullopt;
}

void Driver::finish_start() {
    has_started_ = true;
    for (auto& [function, claim] : claims_) {
        answer_for(claim);
    }
    unmap_unclaimed();
}

void Driver::unmap_unclaimed(std::optional<pci::Address> only) {
    std::erase_if(mappings_, [&](const Mapping& mapping) {
        const bool is_meant = only.value_or(mapping.function) == mapping.function;
        if (is_meant && !has_claimed(mapping.function)) {
            memory_->release(mapping.addresses);
        }
        return is_meant;
    });
}

void Driver::end() {
    memory_ = nullptr;
    for (const auto& [function, claim] : claims_) {
        if (other_holder(function) == nullptr) {
            pci::bus().silence(function);
        }
    }
}

void Driver::note_successor(const Driver& other) {
    std::erase_if(claims_, [&](const auto& claim) {
        return other.has_claimed(claim.first) &&
               std::ranges::includes(other.claims_.at(claim.first).units, claim.second.units);
    });
}

void Driver::free_remains() {
    loans::close_all(id);
    for (iommu::Enclosure* enclosure : enclosures_) {
        for (const l4::Fpage block : dma_) {
            enclosure->close(range_of(block));
        }
        enclosure->commit();
    }
    std::ranges::for_each(dma_, physical::release);
}

Result<void> admit(task::Id task, const std::string& name, const Entitlement& entitlement,
                   AddressSpace& memory) {
    drivers.emplace_back(task, name, entitlement, memory);
    return open_ports(task, entitlement.ports);
}

Driver* find(task::Id task) {
    const auto found = std::ranges::find(drivers, task, &Driver::id);
    return found != drivers.end() && found->is_alive() ? &*found : nullptr;
}

void started(task::Id task) {
    if (Driver* driver = find(task)) {
        driver->finish_start();
        free_remains_if([driver](Driver& dead) {
            dead.note_successor(*driver);
            return !dead.awaits_successor();
        });
    }
}

void ended(task::Id task) {
    if (Driver* driver = find(task)) {
        driver->end();
        free_remains_if([](const Driver& dead) { return !dead.awaits_successor(); });
    }
}

void free_remains(task::Id task) {
    free_remains_if([task](const Driver& dead) { return dead.id == task; });
}

void hear_of_faults() {
    constexpr unsigned most_a_second = 100;
    static l4::Word second = 0;
    static unsigned heard = 0;
    const l4::Word now = l4::system_clock() / 1'000'000;
    heard = std::exchange(second, now) == now ? heard + 1 : 0;
    if (heard < most_a_second) {
        collect_faults();
    }
}

void collect_faults() {
    for (const iommu::Fault& fault : iommu::take_faults()) {
        const iommu::Enclosure* enclosure = iommu::enclosure_of(fault.requester);
        const bool is_blameless = enclosure == nullptr || loans::was_for_a_dead_driver(fault.page);
        bool is_answered_for = false;
        for (const Driver& driver : drivers) {
            if (const auto function = is_blameless ? std::nullopt : driver.answers_for(enclosure)) {
                is_answered_for = true;
                report(Line{"%s crashed: its device %s tried to %s, which the IOMMU blocked",
                            driver.name.c_str(), pci::name_of(*function).c_str(),
                            describe(fault).c_str()},
                       driver.id);
            }
        }
        if (!is_answered_for) {
            note_stray(fault);
        }
    }
}

} // namespace root::devices
