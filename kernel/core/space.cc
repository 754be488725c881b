#include "kernel/core/space.h"

#include "kernel/core/kip.h"
#include "kernel/core/mapping_tree.h"

namespace kernel {
namespace {

constexpr Entry pinned_page = entry::present | entry::user | entry::pinned | entry::no_execute;

Entry* create_leaf_table() {
    auto* table = static_cast<Entry*>(pool::allocate());
    void* links = table == nullptr ? nullptr : pool::allocate();
    if (links == nullptr) {
        if (table != nullptr) {
            pool::release(table);
        }
        return nullptr;
    }
    mapping_tree::link_distance(table) = std::int32_t(Word(links) - Word(table));
    return table;
}

template <unsigned Level>
void destroy_table(Entry* table) {
    constexpr unsigned count = Level == root_level ? entries_per_table / 2 : entries_per_table;
    for (Entry* slot = table; slot < table + count; ++slot) {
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
    if constexpr (Level == 0) {
        pool::release(&mapping_tree::links(table));
    }
    pool::release(table);
}

} // namespace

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
    return space;
}

void Space::remove_thread() {
    if (--thread_count_ == 0) {
        destroy_table<root_level>(root_);
        pool::release(this);
        x86::flush_tlb();
    }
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

l4::Utcb* Space::provide_utcb(Word location) {
    Entry* kip = provide_entry(kip_area_.start);
    Entry* utcbs = provide_entry(location);
    if (kip == nullptr || utcbs == nullptr) {
        return nullptr;
    }
    if (*utcbs == 0) {
        const void* page = pool::allocate();
        if (page == nullptr) {
            return nullptr;
        }
        *utcbs = physical_address(page) | pinned_page | entry::writable;
    }
    *kip = physical_address(&interface_page()) | pinned_page;
    areas_fixed_ = true;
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

Entry* Space::provide_entry(Word address) {
    for (;;) {
        const auto [found, level] = descend(address);
        if (level == 0) {
            return found;
        }
        const void* table = level == 1 ? create_leaf_table() : pool::allocate();
        if (table == nullptr) {
            return nullptr;
        }
        *found = physical_address(table) | entry::table;
    }
}

} // namespace kernel
