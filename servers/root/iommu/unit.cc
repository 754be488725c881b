#include "servers/root/iommu/unit.h"

#include <algorithm>

#include "libfs/common/result.h"

namespace root::iommu {
namespace {

namespace reg {
constexpr unsigned capabilities = 0x08;
constexpr unsigned extensions = 0x10;
constexpr unsigned command = 0x18;
constexpr unsigned status = 0x1C;
constexpr unsigned root_table = 0x20;
constexpr unsigned fault_status = 0x34;
constexpr unsigned fault_control = 0x38;
constexpr unsigned fault_data = 0x3C;
constexpr unsigned fault_address = 0x40;
constexpr unsigned protected_memory = 0x64;
constexpr unsigned queue_head = 0x80;
constexpr unsigned queue_tail = 0x88;
constexpr unsigned queue_address = 0x90;
constexpr unsigned interrupt_table = 0xB8;
} // namespace reg

// Each has the same place in the command and in the status.
namespace global {
constexpr std::uint32_t translation = 1U << 31;
constexpr std::uint32_t take_root_table = 1U << 30;
constexpr std::uint32_t queue = 1U << 26;
constexpr std::uint32_t remapping = 1U << 25;
constexpr std::uint32_t take_interrupt_table = 1U << 24;
constexpr std::uint32_t compatible_interrupts = 1U << 23;
constexpr std::uint32_t lasting = translation | queue | remapping | compatible_interrupts;
} // namespace global

namespace capability {
constexpr std::uint64_t protected_regions = 3U << 5;
constexpr std::uint64_t drains_writes = std::uint64_t{1} << 54;
constexpr std::uint64_t drains_reads = std::uint64_t{1} << 55;
} // namespace capability

namespace extension {
constexpr std::uint64_t coherent_walks = 1U << 0;
constexpr std::uint64_t queue = 1U << 1;
constexpr std::uint64_t remapping = 1U << 3;
constexpr std::uint64_t x2apic = 1U << 4;
constexpr std::uint64_t snoop_control = 1U << 7;
constexpr std::uint64_t needs_x2apic = std::uint64_t{1} << 61;
constexpr std::uint64_t needs_remapping = std::uint64_t{1} << 62;
} // namespace extension

// The first words of the queue's descriptors.
namespace forget {
constexpr std::uint64_t all_contexts = 0x11;
constexpr std::uint64_t all_pages = 0x12;
constexpr std::uint64_t pages_of_domain = 0x22;
constexpr std::uint64_t all_routes = 0x04;
} // namespace forget
constexpr std::uint64_t write_receipt = std::uint64_t{1} << 32 | 0x25;

constexpr std::uint32_t fault_pending = 1U << 1;
constexpr std::uint32_t fault_overflow_and_queue_errors = 0x71;
constexpr std::uint32_t top_bit = 1U << 31;

constexpr std::uint64_t page_size = 4096;
constexpr std::uint64_t frame_mask = 0x000F'FFFF'FFFF'F000;
constexpr std::uint64_t present = 1;
constexpr unsigned wide_entry = 16; // bytes, in all but the page tables
constexpr std::uint64_t patience_microseconds = 1'000'000;

constexpr unsigned bits(std::uint64_t word, unsigned first, unsigned count) {
    return unsigned(word >> first & ((std::uint64_t{1} << count) - 1));
}

constexpr task::Range fault_records(std::uint64_t capabilities) {
    return {std::uint64_t{bits(capabilities, 24, 10)} * wide_entry,
            std::uint64_t{bits(capabilities, 40, 8) + 1} * wide_entry};
}

constexpr std::uint64_t entry_for(std::uint64_t table, std::uint64_t address, unsigned level) {
    return table + sizeof(std::uint64_t) * bits(address, 12 + 9 * level, 9);
}

} // namespace

std::uint64_t Unit::read_pair(unsigned offset) {
    const std::uint64_t low = read(offset);
    return low | std::uint64_t{read(offset + 4)} << 32;
}

void Unit::write_pair(unsigned offset, std::uint64_t value) {
    write(offset, std::uint32_t(value));
    write(offset + 4, std::uint32_t(value >> 32));
}

Outcome<> Unit::await(const char* failure, auto is_done) {
    const std::uint64_t deadline = platform_.microseconds() + patience_microseconds;
    for (;;) {
        const bool is_late = platform_.microseconds() > deadline;
        if (is_done()) {
            return {};
        }
        if (is_late) {
            return std::unexpected(failure);
        }
    }
}

Outcome<> Unit::command(std::uint32_t bit, bool on) {
    const std::uint32_t wanted = on ? bit : 0;
    write(reg::command, (read(reg::status) & global::lasting & ~bit) | wanted);
    return await("does not obey", [&] { return (read(reg::status) & bit) == wanted; });
}

Outcome<> Unit::switch_off() {
    write(reg::fault_control, top_bit); // masked
    for (const std::uint32_t bit :
         {global::translation, global::remapping, global::compatible_interrupts}) {
        if ((read(reg::status) & bit) != 0) {
            TRY(command(bit, false));
        }
    }
    static_cast<void>(take_faults());
    if ((read(reg::status) & global::queue) != 0) {
        TRY(await("is stuck in the firmware's queue",
                  [this] { return read(reg::queue_head) == read(reg::queue_tail); }));
        TRY(command(global::queue, false));
    }
    return {};
}

// Firmware that guards against DMA while it boots may leave most of RAM closed to all devices.
Outcome<> Unit::lift_protected_regions() {
    if ((capabilities_ & capability::protected_regions) == 0) {
        return {};
    }
    write(reg::protected_memory, 0);
    return await("keeps memory protected", [this] { return read(reg::protected_memory) % 2 == 0; });
}

bool Unit::identify() {
    const std::uint64_t found =
        platform_.reach({base_, page_size}) ? read_pair(reg::capabilities) : 0;
    if (found == 0 || found == ~std::uint64_t{0} ||
        !platform_.reach({base_, task::round_up(fault_records(found).end(), page_size)})) {
        return false;
    }
    capabilities_ = found;
    extensions_ = read_pair(reg::extensions);
    return true;
}

Outcome<> Unit::set_up() {
    if (!identify()) {
        return std::unexpected("is not there");
    }
    TRY(switch_off());
    for (const unsigned levels : {5U, 3U, 4U}) { // the best last
        levels_ = bits(capabilities_, 6 + levels, 1) != 0 ? levels : levels_;
    }
    if (levels_ == 0 || (extensions_ & extension::queue) == 0) {
        return std::unexpected("is of a kind that is not supported");
    }
    for (std::uint64_t* page : {&root_table_, &interrupt_table_, &queue_, &receipt_}) {
        *page = new_table().value_or(0);
        if (*page == 0) {
            return std::unexpected("has no memory for its tables");
        }
    }
    write(reg::queue_tail, 0);
    write_pair(reg::queue_address, queue_);
    TRY(command(global::queue, true));
    write_pair(reg::root_table, root_table_);
    TRY(command(global::take_root_table, true));
    return commit();
}

Outcome<> Unit::translate() {
    TRY(command(global::translation, true));
    return lift_protected_regions();
}

void Unit::stand_aside() {
    if (identify()) {
        static_cast<void>(switch_off());
        static_cast<void>(lift_protected_regions());
    }
}

// The queue and the receipt need no writing back: every unit snoops those.
Outcome<> Unit::invalidate(std::uint64_t descriptor) {
    volatile std::uint64_t* const words = platform_.words(queue_ + queue_tail_);
    volatile std::uint64_t& receipt = *platform_.words(receipt_);
    receipt = 0;
    words[0] = descriptor;
    words[1] = 0;
    words[2] = write_receipt;
    words[3] = receipt_;
    queue_tail_ = (queue_tail_ + 2 * wide_entry) % page_size;
    write(reg::queue_tail, queue_tail_);
    return await("does not finish an invalidation", [&] { return receipt != 0; });
}

// Requests that were translated already must land before their pages go to someone else.
std::uint64_t Unit::draining() const {
    return ((capabilities_ & capability::drains_writes) != 0 ? 1U << 6 : 0) |
           ((capabilities_ & capability::drains_reads) != 0 ? 1U << 7 : 0);
}

Outcome<> Unit::commit() {
    TRY(invalidate(forget::all_contexts));
    return invalidate(forget::all_pages | draining());
}

Outcome<> Unit::commit(const Domain& domain) {
    return invalidate(forget::pages_of_domain | draining() | std::uint64_t{domain.id} << 16);
}

void Unit::publish(task::Range entries) {
    if ((extensions_ & extension::coherent_walks) == 0) {
        platform_.write_back(entries);
    }
}

void Unit::store(std::uint64_t entry, std::uint64_t value) {
    *platform_.words(entry) = value;
    publish({entry, sizeof value});
}

std::optional<std::uint64_t> Unit::new_table() {
    const auto page = platform_.allocate_page();
    if (page) {
        publish({*page, page_size});
    }
    return page;
}

// Makes one, unless `flags` is 0.
std::optional<std::uint64_t> Unit::table_below(std::uint64_t entry, std::uint64_t flags) {
    if (const std::uint64_t value = *platform_.words(entry); value != 0) {
        return value & frame_mask;
    }
    const auto table = flags == 0 ? std::nullopt : new_table();
    if (table) {
        store(entry, *table | flags);
    }
    return table;
}

// Caching mode reserves the ID 0.
std::optional<Domain> Unit::create_domain() {
    const unsigned limit = 1U << std::min(16U, 4 + 2 * bits(capabilities_, 0, 3));
    const auto table = domains_ + 1 < limit ? new_table() : std::nullopt;
    if (!table) {
        return std::nullopt;
    }
    return Domain{std::uint16_t(++domains_), *table};
}

// The entry's type refuses requests that a device claims to have translated by itself.
bool Unit::attach(pci::Address requester, const Domain& domain) {
    const auto contexts =
        table_below(root_table_ + std::uint64_t{wide_entry} * (requester >> 8U), present);
    if (!contexts) {
        return false;
    }
    const std::uint64_t entry = *contexts + std::uint64_t{wide_entry} * (requester & 0xFFU);
    store(entry + 8, std::uint64_t{domain.id} << 8 | (levels_ - 2));
    store(entry, domain.top_table | present);
    return true;
}

bool Unit::set(const Domain& domain, task::Range addresses, Access access, std::uint64_t frame,
               std::uint64_t stride) {
    constexpr std::uint64_t leaf_table_span = 512 * page_size;
    const bool removes = access == Access::none;
    const unsigned width = std::min(bits(capabilities_, 16, 6) + 1, 12 + 9 * levels_);
    if (!task::Range{0, std::uint64_t{1} << width}.contains(addresses)) {
        return removes;
    }
    // A device that may ask not to be snooped could read what RAM held before it was zeroed.
    const std::uint64_t snoop = (extensions_ & extension::snoop_control) != 0 ? 1U << 11 : 0;
    for (std::uint64_t next = addresses.start; next < addresses.end();) {
        const std::uint64_t end = std::min(addresses.end(), (next | (leaf_table_span - 1)) + 1);
        std::optional<std::uint64_t> table = domain.top_table;
        for (unsigned level = levels_ - 1; table && level > 0; --level) {
            table = table_below(entry_for(*table, next, level),
                                removes ? 0 : std::uint64_t(Access::read_write));
        }
        if (table) {
            const std::uint64_t first = entry_for(*table, next, 0);
            const std::uint64_t count = (end - next) / page_size;
            volatile std::uint64_t* const entries = platform_.words(first);
            for (std::uint64_t i = 0; i < count; ++i, frame += stride) {
                entries[i] = removes ? 0 : frame | snoop | std::uint64_t(access);
            }
            publish({first, count * sizeof(std::uint64_t)});
        } else if (!removes) {
            return false;
        }
        next = end;
    }
    return true;
}

bool Unit::can_remap_interrupts(bool x2apic) const {
    const std::uint64_t needed = extension::remapping | (x2apic ? extension::x2apic : 0);
    return (extensions_ & needed) == needed &&
           (x2apic || (extensions_ & extension::needs_x2apic) == 0);
}

bool Unit::blocks_plain_interrupts() const {
    return (extensions_ & extension::needs_remapping) != 0;
}

Outcome<> Unit::set_route(std::uint8_t index, const Route& route, bool x2apic) {
    constexpr std::uint64_t check_source = 1U << 18;
    constexpr std::uint64_t check_bus = 2U << 18;
    const std::uint64_t entry = interrupt_table_ + std::uint64_t{wide_entry} * index;
    store(entry, 0); // the unit must never see halves of two routes
    const unsigned first = route.first_source;
    const unsigned last = route.last_source;
    store(entry + 8,
          first == last ? check_source | first : check_bus | (first & 0xFF00U) | last >> 8);
    store(entry, std::uint64_t{route.processor} << (x2apic ? 32 : 40) |
                     std::uint64_t{route.vector} << 16 | (route.is_level_triggered ? 1U << 4 : 0) |
                     present);
    return invalidate(forget::all_routes);
}

Outcome<> Unit::remap_interrupts(bool x2apic) {
    constexpr std::uint64_t has_256_entries = 7;
    write_pair(reg::interrupt_table, interrupt_table_ | (x2apic ? 1U << 11 : 0) | has_256_entries);
    TRY(command(global::take_interrupt_table, true));
    TRY(invalidate(forget::all_routes));
    return command(global::remapping, true);
}

void Unit::signal_faults(std::uint64_t address, std::uint32_t data) {
    write(reg::fault_data, data);
    write_pair(reg::fault_address, address);
    write(reg::fault_control, 0);
}

std::vector<Fault> Unit::take_faults() {
    constexpr unsigned most_rounds = 4; // a device may fault as fast as this reads
    const task::Range records = fault_records(capabilities_);
    std::vector<Fault> faults;
    for (unsigned round = 0; round < most_rounds && (read(reg::fault_status) & fault_pending) != 0;
         ++round) {
        for (auto record = unsigned(records.start); record < records.end(); record += wide_entry) {
            const std::uint32_t flags = read(record + 12);
            if ((flags & top_bit) == 0) {
                continue;
            }
            const bool is_interrupt = bits(flags, 4, 4) == 2; // the reasons from 0x20 on
            const auto kind = bits(flags, 30, 1) != 0 ? Fault::Kind::read : Fault::Kind::write;
            faults.push_back({pci::Address(read(record + 8)),
                              is_interrupt ? Fault::Kind::interrupt : kind,
                              read_pair(record) & ~(page_size - 1)});
            write(record + 12, top_bit);
        }
    }
    write(reg::fault_status, fault_overflow_and_queue_errors);
    return faults;
}

} // namespace root::iommu
