// What each driver holds of the hardware. docs/internals/devices.md has the rules.
//
// A device may go on after its driver has ended, if other drivers share it or nothing can stop it.
// So a driver's DMA memory and loans, its *remains*, stay until another has claimed the same units
// and has started, which it must not do before it has reset them.
#pragma once

#include <protocol/errors.h>
#include <task/id.h>

#include <map>
#include <set>
#include <vector>

#include "servers/root/devices/entitlement.h"
#include "servers/root/iommu/iommu.h"
#include "servers/root/memory/address_space.h"

namespace root::devices {

class Driver {
public:
    Driver(task::Id id, std::string name, Entitlement entitlement, AddressSpace& memory)
        : id(id), name(std::move(name)), entitlement_(std::move(entitlement)), memory_(&memory) {}

    // As in idl/hardware.idl.
    [[nodiscard]] protocol::Result<l4::Word> map(task::Range pages);
    [[nodiscard]] protocol::Result<std::pair<l4::Word, l4::Word>> allocate_dma(l4::Word size);
    [[nodiscard]] protocol::Result<l4::Word> read(pci::Address function, unsigned offset,
                                                  unsigned width);
    [[nodiscard]] protocol::Result<void> write(pci::Address function, unsigned offset,
                                               unsigned width, std::uint32_t value);
    [[nodiscard]] protocol::Result<void> claim(pci::Address function, l4::Word unit);

    [[nodiscard]] bool is_alive() const { return memory_ != nullptr; }
    [[nodiscard]] bool has_claimed(pci::Address function) const;
    [[nodiscard]] const Driver* other_holder(pci::Address function) const;
    [[nodiscard]] bool may_listen(l4::Word line) const;

    // Empty unless all of its functions are behind an IOMMU.
    [[nodiscard]] std::set<iommu::Enclosure*> enclosures_for_loans() const;

    // Its function in that enclosure, once it has turned its DMA on, or has started. Until then the
    // function may still be doing what the firmware or an earlier driver asked of it.
    [[nodiscard]] std::optional<pci::Address> answers_for(const iommu::Enclosure* enclosure) const;

    void finish_start();
    void end();

    // Of one that has ended.
    void note_successor(const Driver& other);
    [[nodiscard]] bool awaits_successor() const { return !claims_.empty(); }
    void free_remains();

    const task::Id id;
    const std::string name;

private:
    struct Claim {
        std::set<l4::Word> units;
        iommu::Enclosure* enclosure;
        bool is_answered_for = false;
    };
    struct Mapping {
        pci::Address function;
        task::Range addresses;
    };

    [[nodiscard]] bool is_entitled_to(pci::Address function) const;
    [[nodiscard]] protocol::Result<void> reach(pci::Address function) const;
    [[nodiscard]] bool shares_with(const Driver& other) const {
        return entitlement_.shares && other.entitlement_.shares;
    }
    void answer_for(Claim& claim);
    void unmap_unclaimed(std::optional<pci::Address> only = {});

    Entitlement entitlement_;
    AddressSpace* memory_; // null once it has ended
    bool has_started_ = false;
    std::map<pci::Address, Claim> claims_;
    std::set<iommu::Enclosure*> enclosures_;
    std::vector<Mapping> mappings_;
    std::vector<l4::Fpage> dma_;
};

// For a task whose space exists.
[[nodiscard]] protocol::Result<void> admit(task::Id task, const std::string& name,
                                           const Entitlement& entitlement, AddressSpace& memory);

// Null unless it is a driver, and runs.
[[nodiscard]] Driver* find(task::Id task);

// These do nothing for a task that is no driver.
void started(task::Id task);
void ended(task::Id task);
void free_remains(task::Id task); // of one that had stopped its devices before it ended

// Turns what the IOMMU has blocked into news.
void collect_faults();

// The same at a unit's interrupt. In a flood it leaves the faults to the next `collect_faults`, and
// until then the unit is quiet.
void hear_of_faults();

} // namespace root::devices
