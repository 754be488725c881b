// One VT-d remapping unit, in legacy mode with queued invalidation. Plain C++.
//
// The root table leads by bus to a context table, that by device and function to a domain, and the
// domain's page tables to memory. A request that finds no entry on the way is blocked and recorded.
// Every change is followed by an invalidation, an added entry too: a unit in caching mode remembers
// what was missing, and an invalidation also empties the write buffers of a unit that has them.
#pragma once

#include <task/startup.h>

#include <cstddef>
#include <cstdint>
#include <expected>
#include <optional>
#include <span>
#include <vector>

#include "servers/root/devices/pci_bus.h"

namespace root::iommu {

// What a unit needs of the machine. Addresses are physical.
class Platform {
public:
    [[nodiscard]] virtual bool reach(task::Range registers) = 0;
    [[nodiscard]] virtual std::uint32_t read(std::uint64_t address) = 0;
    virtual void write(std::uint64_t address, std::uint32_t value) = 0;

    [[nodiscard]] virtual std::optional<std::uint64_t> allocate_page() = 0; // zeroed, for good
    [[nodiscard]] virtual volatile std::uint64_t* words(std::uint64_t address) = 0;
    virtual void write_back(task::Range memory) = 0; // from the processor's caches

    [[nodiscard]] virtual std::uint64_t microseconds() = 0;

protected:
    ~Platform() = default;
};

// The error completes "the IOMMU ...".
template <typename T = void>
using Outcome = std::expected<T, const char*>;

struct Domain {
    std::uint16_t id;
    std::uint64_t top_table;
};

enum class Access : std::uint8_t { none = 0, read = 1, read_write = 3 };

struct Fault {
    enum class Kind : std::uint8_t { read, write, interrupt };

    pci::Address requester;
    Kind kind;
    std::uint64_t page;
};

// An interrupt that one source may raise.
struct Route {
    pci::Address first_source; // if the two differ, any source on their buses or between may
    pci::Address last_source;
    std::uint8_t vector;
    std::uint32_t processor;
    bool is_level_triggered;
};

class Unit {
public:
    Unit(Platform& platform, std::uint64_t registers) : platform_(platform), base_(registers) {}

    // Undoes what the firmware has left on, and makes tables that allow nothing.
    [[nodiscard]] Outcome<> set_up();

    // From now on the tables count.
    [[nodiscard]] Outcome<> translate();

    // Lets all requests pass, as far as the unit obeys. It need not have been set up.
    void stand_aside();

    // None if memory or the unit's domains have run out. Both take effect at `commit`.
    [[nodiscard]] std::optional<Domain> create_domain();
    [[nodiscard]] bool attach(pci::Address requester, const Domain& domain);
    [[nodiscard]] Outcome<> commit();

    // Has whole pages at `addresses` lead to the frames from `frame` on, `stride` bytes apart. It
    // fails for want of memory or width, with a part done, but never where pages were set before.
    // It takes effect at `commit`.
    [[nodiscard]] bool set(const Domain& domain, task::Range addresses, Access access,
                           std::uint64_t frame, std::uint64_t stride);
    [[nodiscard]] Outcome<> commit(const Domain& domain);

    [[nodiscard]] bool can_remap_interrupts(bool x2apic) const;

    // Even while it remaps none. Each counts as a fault.
    [[nodiscard]] bool blocks_plain_interrupts() const;

    // Sets one of 256 entries.
    [[nodiscard]] Outcome<> set_route(std::uint8_t index, const Route& route, bool x2apic);

    // From now on an interrupt needs an entry.
    [[nodiscard]] Outcome<> remap_interrupts(bool x2apic);

    void signal_faults(std::uint64_t address, std::uint32_t data);
    [[nodiscard]] std::vector<Fault> take_faults();

    [[nodiscard]] std::uint64_t registers() const { return base_; }

private:
    [[nodiscard]] std::uint32_t read(unsigned offset) { return platform_.read(base_ + offset); }
    void write(unsigned offset, std::uint32_t value) { platform_.write(base_ + offset, value); }
    [[nodiscard]] std::uint64_t read_pair(unsigned offset);
    void write_pair(unsigned offset, std::uint64_t value);

    [[nodiscard]] bool identify(); // false if nothing answers
    [[nodiscard]] Outcome<> await(const char* failure, auto is_done);
    [[nodiscard]] Outcome<> command(std::uint32_t bit, bool on);
    [[nodiscard]] Outcome<> switch_off();
    [[nodiscard]] Outcome<> lift_protected_regions();
    [[nodiscard]] Outcome<> invalidate(std::uint64_t descriptor);
    [[nodiscard]] std::uint64_t draining() const;

    [[nodiscard]] std::optional<std::uint64_t> new_table();
    [[nodiscard]] std::optional<std::uint64_t> table_below(std::uint64_t entry,
                                                           std::uint64_t flags);
    void store(std::uint64_t entry, std::uint64_t value);
    void publish(task::Range entries);

    Platform& platform_;
    std::uint64_t base_;
    std::uint64_t capabilities_ = 0;
    std::uint64_t extensions_ = 0;
    unsigned levels_ = 0;
    unsigned domains_ = 0;
    std::uint64_t root_table_ = 0;
    std::uint64_t interrupt_table_ = 0;
    std::uint64_t queue_ = 0;
    std::uint64_t receipt_ = 0; // where the unit says that it has worked off the queue
    unsigned queue_tail_ = 0;
};

} // namespace root::iommu
