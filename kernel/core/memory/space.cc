#include "kernel/core/memory/space.h"

#include <l4/kernel_memory.h>

#include "kernel/core/kip.h"
#include "kernel/core/memory/mapping_tree.h"

namespace kernel {
namespace {

constexpr Entry pinned_page = entry::present | entry::user | entry::pinned | entry::no_execute;

/// What a small program needs. Up to here, a space is served after larger ones are refused.
constexpr Word modest_pages = 64;

/// There must be room for its two pages.
Entry* create_leaf_table() {
    auto* table = static_cast<Entry*>(pool::allocate());
    mapping_tree::link_distance(table) = std::int32_t(Word(pool::allocate()) - Word(table));
    return table;
}

/// Returns the pages that it had.
template <unsigned Level>
Word release_table(Entry* table) {
    if constexpr (Level == 0) {
        pool::release(&mapping_tree::links(table));
    }
    pool::release(table);
    return Level == 0 ? 2 : 1;
}

template <unsigned Level>
constexpr unsigned user_entries = Level == root_level ? entries_per_table / 2 : entries_per_table;

/// Frees the empty tables below `table`, adding their pages to `freed`. True if it is then empty.
template <unsigned Level>
bool prune(Entry* table, Word& freed) {
    bool empty = true;
    for (Entry* slot = table; slot < table + user_entries<Level>; ++slot) {
        if (*slot == 0) {
            continue;
        }
        if constexpr (Level == 0) {
            return false;
        } else if (prune<Level - 1>(table_below(*slot), freed)) {
            freed += release_table<Level - 1>(table_below(*slot));
            *slot = 0;
        } else {
            empty = false;
        }
    }
    return empty;
}

template <unsigned Level>
void destroy_table(Entry* table) {
    for (Entry* slot = table; slot < table + user_entries<Level>; ++slot) {
        if (*slot == 0) {
            continue;
        }
        if constexpr (Level > 0) {
            destroy_table<Level - 1>(table_below(*slot));
        } else if ((*slot & entry::pinned) == 0) {
            mapping_tree::revoke(slot, l4::rights::all, true);
        } else if ((*slot & entry::writable) != 0) { // UTCBs, not the KIP
            pool::release(table_below(*slot));
        }
    }
    release_table<Level>(table);
}

} // namespace

constinit List<Space, Space::AllLinks> Space::all;

Space* Space::create(Role role) {
    auto* space = pool::create<Space>();
    if (space == nullptr) {
        return nullptr;
    }
    space->root_ = static_cast<Entry*>(pool::allocate());
    if (space->root_ == nullptr) {
        pool::release(space);
        return nullptr;
    }
    space->role_ = role;
    paging::add_kernel(space->root_);
    all.push_back(*space);
    return space;
}

void Space::remove_thread() {
    if (--thread_count_ == 0) {
        if (paging::has_own_ports(root_)) {
            paging::release_own_ports(root_);
        }
        destroy_table<root_level>(root_);
        all.remove(*this);
        pool::release(this);
        x86::flush_tlb();
    }
}

Word Space::quota() const {
    if (is_privileged()) {
        return pool::total_pages();
    }
    return pool::total_pages() / ((control & l4::space_control_reserve) != 0 ? 2 : 4);
}

bool Space::shares_account(const Space& other) const {
    constexpr Word mask = l4::space_control_account(0xFFFF);
    return &other == this || ((control & mask) != 0 && (control & mask) == (other.control & mask));
}

Word Space::account_pages() const {
    Word sum = 0;
    for (Space* space = all.first(); space != nullptr; space = all.after(*space)) {
        sum += shares_account(*space) ? space->pages() : 0;
    }
    return sum;
}

/// As the pool empties, it refuses large spaces, then modest ones, then servers, and only then
/// the privileged.
bool Space::pool_can_spare(Word more) const {
    const bool modest = account_pages() + more <= modest_pages;
    Word sixteenths_kept = modest ? 3 : 5;
    if (is_privileged()) {
        sixteenths_kept = 0;
    } else if ((control & l4::space_control_reserve) != 0) {
        sixteenths_kept = modest ? 1 : 2;
    }
    return pool::free_pages() >= more + pool::total_pages() * sixteenths_kept / 16;
}

// Unmap leaves empty tables, as the next mapping mostly lands in the same place. They go when a
// space has doubled, so that searching for them costs no more than making them did.
bool Space::make_room(Word more) {
    if (pages_ > 2 * pages_kept_ + modest_pages) {
        free_empty_tables();
    }
    if (account_pages() + more > quota()) {
        for (Space* space = all.first(); space != nullptr; space = all.after(*space)) {
            if (shares_account(*space)) {
                space->free_empty_tables();
            }
        }
        if (account_pages() + more > quota()) {
            return false;
        }
    }
    if (!pool_can_spare(more)) {
        free_all_empty_tables();
    }
    return pool_can_spare(more);
}

void Space::free_empty_tables() {
    Word freed = 0;
    prune<root_level>(root_, freed);
    work::spend(pages_ * entries_per_table / 16);
    pages_ -= freed;
    pages_kept_ = pages_;
    x86::flush_tlb();
}

void Space::free_all_empty_tables() {
    for (Space* space = all.first(); space != nullptr; space = all.after(*space)) {
        space->free_empty_tables();
    }
}

Word Space::unprivileged_pages() {
    Word sum = 0;
    for (Space* space = all.first(); space != nullptr; space = all.after(*space)) {
        sum += space->is_privileged() ? 0 : space->pages();
    }
    return sum;
}

l4::Error Space::set_areas(l4::Fpage kip_area, l4::Fpage utcb_area) {
    if (areas_fixed_) {
        return l4::Error::none;
    }
    const Region kip = Region::of(kip_area);
    const Region utcbs = Region::of(utcb_area);
    if (utcbs.size() == 0 || utcbs.end > user_limit) {
        return l4::Error::bad_utcb_area;
    }
    if (kip.size() == 0 || kip.end > user_limit || kip.overlaps(utcbs)) {
        return l4::Error::bad_kip_area;
    }
    kip_area_ = kip;
    utcb_area_ = utcbs;
    return l4::Error::none;
}

bool Space::open_ports(Region ports) {
    if (ports.size() != 0 && !paging::has_own_ports(root_)) {
        if (!make_room(paging::own_port_pages)) {
            return false;
        }
        paging::add_own_ports(root_);
        pages_ += paging::own_port_pages;
    }
    for (Word port = ports.start; port < ports.end; ++port) {
        paging::open_port(root_, port);
    }
    return true;
}

l4::Utcb* Space::provide_utcb(Word location) {
    Entry* kip = provide_entry(kip_area_.start);
    if (kip == nullptr) {
        return nullptr;
    }
    *kip = physical_address(&interface_page()) | pinned_page;
    areas_fixed_ = true;
    if (find_utcb(location) == nullptr) {
        Entry* utcbs = add_tables(location, 1);
        if (utcbs == nullptr) {
            return nullptr;
        }
        *utcbs = physical_address(pool::allocate()) | pinned_page | entry::writable;
        ++pages_;
    }
    return find_utcb(location);
}

l4::Utcb* Space::find_utcb(Word location) const {
    if (!is_utcb_location(location)) {
        return nullptr;
    }
    const Entry page = *descend(location).entry;
    return page == 0 ? nullptr
                     : at_physical<l4::Utcb>((page & entry::frame) + location % l4::page_size);
}

Entry* Space::add_tables(Word address, Word extra_pages) {
    // Making room can take away the upper tables on the way there, so ask for them all.
    if (!make_room(root_level + 1 + extra_pages)) {
        return nullptr;
    }
    for (;;) {
        const auto [found, level] = descend(address);
        if (level == 0) {
            return found;
        }
        const void* table = level == 1 ? create_leaf_table() : pool::allocate();
        *found = physical_address(table) | entry::table;
        pages_ += level == 1 ? 2 : 1;
        work::spend(entries_per_table / 8);
    }
}

} // namespace kernel
