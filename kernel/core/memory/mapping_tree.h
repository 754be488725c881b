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

/// A node with its links, for those who go through a table and can spare looking them up.
struct Linked {
    explicit Linked(Entry* entry) : node(entry), links(&mapping_tree::links(entry)) {}
    void advance() { ++node, ++links; }

    Entry* node;
    Links* links;
};

/// `value` holds the depth.
inline void add_child(Linked parent, Linked child, Entry value) {
    *child.node = value;
    Entry* next = parent.links->next;
    parent.links->next = child.node;
    *child.links = {parent.node, next};
    if (next != nullptr) {
        links(next).previous = child.node;
    }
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

/// Moves the status bits of a node, and those gathered below it, to where its ancestors will find
/// them. Returns them.
inline Entry report_status(Entry* node, Entry descendants) {
    const Entry status = (*node & status_bits) | status_for_ancestors(descendants);
    *node = (*node & ~status_bits) | status << reported_shift;
    return status;
}

/// Returns the status bits of the node and of all that went. Adds their number to `steps`.
inline Entry remove_descendants(Linked parent, Word& steps) {
    const Entry own_depth = depth(parent.node);
    Entry gathered = 0;
    Entry* next = parent.links->next;
    for (; next != nullptr; next = links(next).next, ++steps) {
        if (depth(next) <= own_depth) {
            links(next).previous = parent.node;
            break;
        }
        gathered |= *next;
        *next = 0;
    }
    parent.links->next = next;
    return report_status(parent.node, gathered);
}

/// Likewise, but only takes away `rights`.
inline Entry restrict_descendants(Linked parent, Word rights, Word& steps) {
    const Entry own_depth = depth(parent.node);
    Entry gathered = 0;
    for (Entry* next = parent.links->next; next != nullptr && depth(next) > own_depth;
         next = links(next).next, ++steps) {
        gathered |= *next;
        *next = without(*next, rights) & ~(status_bits | status_bits << reported_shift);
    }
    return report_status(parent.node, gathered);
}

/// For a node with no descendants.
inline void remove(Linked leaf) {
    if (const Entry unheard = status_for_ancestors(*leaf.node); unheard != 0) {
        bequeath(leaf.node, unheard);
    }
    join(leaf.links->previous, leaf.links->next);
    *leaf.node = 0;
}

/// Takes `rights` from the descendants of a node, and with `own_too` from it as well. x86 has no
/// page that cannot be read, so taking that right takes the page. Returns the status bits of all.
[[gnu::always_inline]] inline Entry revoke(Linked at, Word rights, bool own_too, Word& steps) {
    if ((rights & l4::rights::read) == 0) {
        const Entry status = restrict_descendants(at, rights, steps);
        *at.node = own_too ? without(*at.node, rights) : *at.node;
        return status;
    }
    const Entry status = remove_descendants(at, steps);
    if (own_too) {
        remove(at);
    }
    return status;
}

inline Entry revoke(Entry* node, Word rights, bool own_too) {
    Word steps = 1;
    const Entry status = revoke(Linked{node}, rights, own_too, steps);
    work::spend(steps);
    return status;
}

} // namespace kernel::mapping_tree
