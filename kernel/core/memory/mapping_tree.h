// The mapping database: for each physical page, the tree of who got it from whom.
//
// A node is a leaf page table entry. A tree is stored as a doubly linked list in pre-order, so a
// node's descendants are the nodes that follow it with a greater depth, and no operation recurses
// or allocates. The depth is in the entry's spare bits. The links are at the same offset in a
// second page that each leaf table has, so a mapping costs 16 bytes in all.
//
// A user can make a tree as wide as its quota allows, so no search in one is unbounded.
//
// A node never has more rights than its parent. The callers flush the TLB.
#pragma once

#include "kernel/common/boot.h"
#include "kernel/core/memory/paging.h"
#include "kernel/core/work.h"

namespace kernel::mapping_tree {

struct Links {
    ShortPointer<Entry> previous;
    ShortPointer<Entry> next;
};
static_assert(sizeof(Links) == sizeof(Entry));

/// By the physical page number of a leaf table: the distance in bytes to its page of links.
inline std::int32_t link_distances[boot::pool_limit / l4::page_size];

inline std::int32_t& link_distance(const Entry* node) {
    return link_distances[physical_address(node) / l4::page_size];
}
inline Links& links(const Entry* node) {
    return *reinterpret_cast<Links*>(Word(node) + Word(link_distance(node)));
}

inline constexpr Entry depth_unit = Entry{1} << 52;
inline constexpr Entry depth_mask = depth_unit * 255;
inline Entry depth(const Entry* node) {
    return *node & depth_mask;
}

// Unmap reports and resets the accessed and dirty bits. The ancestors have yet to hear of them, so
// they move to two spare bits.
inline constexpr Entry status_bits = entry::accessed | entry::dirty;
inline constexpr unsigned reported_shift = 5;

inline Entry status_for_ancestors(Entry value) {
    return (value | value >> reported_shift) & status_bits;
}

inline void join(Entry* previous, Entry* next) {
    if (previous != nullptr) {
        links(previous).next = next;
    }
    if (next != nullptr) {
        links(next).previous = previous;
    }
}

/// The nearest earlier node that is no deeper than `wanted`, or the one where `reach` runs out.
/// Null for a root.
inline Entry* search_back(const Entry* node, Entry wanted, unsigned reach) {
    Entry* other = links(node).previous;
    for (; other != nullptr && depth(other) > wanted && reach != 0; --reach) {
        work::spend(1);
        other = links(other).previous;
    }
    return other;
}

enum class Descends : std::uint8_t { no, yes, unknown };

inline Descends descends(const Entry* node, const Entry* ancestor) {
    constexpr unsigned reach = 512;
    if (depth(node) <= depth(ancestor)) {
        return Descends::no;
    }
    const Entry* found = search_back(node, depth(ancestor), reach);
    if (found == ancestor) {
        return Descends::yes;
    }
    return depth(found) > depth(ancestor) ? Descends::unknown : Descends::no;
}

inline void add_root(Entry* node, Entry value) {
    *node = value;
    links(node) = {nullptr, nullptr};
}

/// `value` holds the depth.
inline void add_child(Entry* parent, Entry* node, Entry value) {
    *node = value;
    Entry* next = links(parent).next;
    join(parent, node);
    join(node, next);
}

/// `node` takes the place and the descendants of `old`.
inline void replace(Entry* old, Entry* node) {
    const Links neighbours = links(old);
    *node = *old;
    *old = 0;
    join(neighbours.previous, node);
    join(node, neighbours.next);
}

/// Keeps the status bits of a node that is to go, for its ancestors. A sibling has the same ones.
/// Failing that, a sibling's descendant takes them, which at worst reports too much.
inline void bequeath(const Entry* node, Entry status) {
    constexpr unsigned reach = 16;
    if (Entry* heir = search_back(node, depth(node), reach); heir != nullptr) {
        *heir |= depth(heir) < depth(node) ? status : status << reported_shift;
    }
}

/// Takes away writing and executing, as far as `rights` names them.
inline Entry without(Entry value, Word rights) {
    value &= (rights & l4::rights::write) != 0 ? ~entry::writable : ~Entry{0};
    return value | ((rights & l4::rights::execute) != 0 ? entry::no_execute : 0);
}

/// Takes `rights` from the descendants of `node`, and with `own_too` from it as well. x86 has no
/// page that cannot be read, so taking that right takes the page. Returns the status bits of all.
inline Entry revoke(Entry* node, Word rights, bool own_too) {
    const bool removing = (rights & l4::rights::read) != 0;
    const Entry own_depth = depth(node);
    Entry status = *node & status_bits;
    Entry* next = links(node).next;
    Word steps = 1;
    for (; next != nullptr && depth(next) > own_depth; next = links(next).next, ++steps) {
        status |= status_for_ancestors(*next);
        *next =
            removing ? 0 : without(*next, rights) & ~(status_bits | status_bits << reported_shift);
    }
    work::spend(steps);
    *node = (*node & ~status_bits) | status << reported_shift;
    if (removing && own_too) {
        if (const Entry unheard = status_for_ancestors(*node); unheard != 0) {
            bequeath(node, unheard);
        }
        join(links(node).previous, next);
        *node = 0;
    } else if (removing) {
        join(node, next);
    } else if (own_too) {
        *node = without(*node, rights);
    }
    return status;
}

} // namespace kernel::mapping_tree
