#include "kernel/core/memory/mapping.h"

#include "kernel/core/memory/mapping_tree.h"

namespace kernel::mapping {
namespace {

namespace tree = mapping_tree;

bool is_node(Entry value) {
    return (value & (entry::present | entry::pinned)) == entry::present;
}

/// One map or grant item on its way.
class Delivery {
public:
    Delivery(Space& to, Word distance, l4::MapItem item)
        : to_(to), distance_(distance), withheld_(~item.fpage.rights() & ~l4::rights::read),
          granting_(item.is_grant()) {}

    /// Both ends are aligned to the item's size, so one table's pages land in one table.
    /// Returns the address that it got to.
    Word deliver(Entry* sources, Region part) {
        const Region landing{part.start + distance_, part.end + distance_};
        const bool obstructed = to_.is_reserved(landing) || landing.end > user_limit;
        const Word count = part.size() / l4::page_size;
        Entry* targets = nullptr;
        for (Word i = 0; i < count; ++i) {
            const Word address = landing.start + i * l4::page_size;
            if (!is_node(sources[i]) || (obstructed && (address >= user_limit ||
                                                        to_.is_reserved({address, address + 1})))) {
                continue;
            }
            if (targets == nullptr) {
                targets = to_.provide_entry(landing.start);
            }
            if (targets != nullptr && !granting_ && !obstructed) {
                i += map_plain_run(&sources[i], &targets[i], count - i);
                if (i == count || !is_node(sources[i])) {
                    continue;
                }
            }
            refused_ = targets == nullptr || !deliver_page(&sources[i], &targets[i]);
            if (refused_ || work::must_pause()) {
                return part.start + (refused_ ? i : i + 1) * l4::page_size;
            }
        }
        work::spend(count);
        return part.end;
    }

    [[nodiscard]] bool was_refused() const { return refused_; }
    [[nodiscard]] bool changed_old_mappings() const { return changed_old_mappings_; }

private:
    /// Maps pages until one is missing, has something in its way, or is too deep in its tree.
    /// Returns how many.
    [[gnu::noinline]] Word map_plain_run(Entry* sources, Entry* targets, Word count) const {
        constexpr Entry history = tree::status_bits | tree::status_bits << tree::reported_shift;
        const Entry kept = tree::without(~history, withheld_);
        const Entry added = tree::without(0, withheld_);
        tree::Linked source{sources};
        for (tree::Linked target{targets}; source.node != sources + count;
             source.advance(), target.advance()) {
            const Entry value = *source.node;
            if (!is_node(value) || *target.node != 0 || (~value & tree::depth_mask) == 0) {
                break;
            }
            tree::add_child(source, target, ((value & kept) | added) + tree::depth_unit);
        }
        return source.node - sources;
    }

    bool deliver_page(Entry* source, Entry* target) {
        if (*target != 0 && !make_way(source, target)) [[unlikely]] {
            return !refused_;
        }
        if (granting_) {
            tree::replace(source, target);
            *target |= tree::revoke(target, withheld_, true);
            changed_old_mappings_ = true;
            return true;
        }
        return map_plain_run(source, target, 1) == 1;
    }

    /// Clears an occupied target. False if it stays: it then is the source, an ancestor of it, or
    /// a child that gains the rights. If it only may be an ancestor, the item is refused.
    [[gnu::noinline]] bool make_way(Entry* source, Entry* target) {
        changed_old_mappings_ = true;
        if (((*source ^ *target) & entry::frame) == 0) {
            const tree::Descends cycle = tree::descends(source, target);
            if (source == target || cycle != tree::Descends::no) {
                refused_ = cycle == tree::Descends::unknown;
                return false;
            }
            if (!granting_ && tree::depth(target) == tree::depth(source) + tree::depth_unit &&
                tree::descends(target, source) == tree::Descends::yes) {
                const Entry offered = tree::without(*source, withheld_);
                *target = (*target | (offered & entry::writable)) & (offered | ~entry::no_execute);
                return false;
            }
        }
        tree::revoke(target, l4::rights::all, true);
        return true;
    }

    Space& to_;
    Word distance_;
    Word withheld_;
    bool granting_;
    bool refused_ = false;
    bool changed_old_mappings_ = false;
};

struct Revoked {
    Entry* end;   // short of the end that was given, if it is time to pause
    Entry status; // `present` if any page was
};

/// Much that tasks flush was never mapped.
bool are_empty(const Entry* first, const Entry* end) {
    Entry any = 0;
#pragma GCC unroll 8
    for (const Entry* node = first; node != end; ++node) {
        any |= *node;
    }
    return any == 0;
}

/// For entries of one table.
[[gnu::always_inline]] inline Revoked revoke_run(Entry* first, Entry* end, Word rights,
                                                 bool own_too) {
    const auto allowed = Word(work::steps_left);
    Word steps = 0;
    Entry status = 0;
    tree::Linked at{first};
    for (; at.node != end && steps < allowed; at.advance()) {
        if (is_node(*at.node)) {
            status |= entry::present | tree::revoke(at, rights, own_too, steps);
        }
    }
    work::spend(steps + Word(at.node - first));
    return {at.node, status};
}

/// Taking pages back from others is the common case, and has a loop of its own.
[[gnu::noinline]] Revoked recall_run(Entry* first, Entry* end) {
    return revoke_run(first, end, l4::rights::all, false);
}

/// The part of `larger` that `send_base` picks.
Region narrow(Region larger, Word size, Word send_base) {
    const Word start = larger.start + (send_base & (larger.size() - 1) & ~(size - 1));
    return {start, start + size};
}

} // namespace

Outcome transfer(Space& from, Space& to, l4::MapItem item, l4::Fpage window, Word& done) {
    const Region offered = Region::of(item.fpage);
    const Region accepted = Region::of(window);
    const Word size = offered.size() < accepted.size() ? offered.size() : accepted.size();
    if (done >= size || item.fpage.rights() == l4::rights::none) {
        return Outcome::complete;
    }
    const Region source = narrow(offered, size, item.send_base());
    const Region target = narrow(accepted, size, item.send_base());
    if (from.is_sigma0() && done == 0 && !provide_physical(from, source)) {
        return Outcome::refused;
    }
    Delivery delivery(to, target.start - source.start, item);
    Region rest{source.start + done, source.end};
    from.for_each_table(
        rest, [&](Entry* entries, Region part) { return delivery.deliver(entries, part); });
    if (delivery.changed_old_mappings()) {
        x86::flush_tlb();
    }
    done = rest.start - source.start;
    if (delivery.was_refused()) {
        return Outcome::refused;
    }
    return rest.size() == 0 ? Outcome::complete : Outcome::paused;
}

Word unmap(Space& space, Region& rest, Word rights, bool own_too, bool& tlb_is_stale) {
    Entry status = 0;
    space.for_each_table(rest, [&](Entry* entries, Region part) {
        Entry* const end = entries + part.size() / l4::page_size;
        if (are_empty(entries, end)) {
            work::spend(end - entries);
            return part.end;
        }
        const Revoked revoked = (rights & l4::rights::read) != 0 && !own_too
                                    ? recall_run(entries, end)
                                    : revoke_run(entries, end, rights, own_too);
        status |= revoked.status;
        return part.start + Word(revoked.end - entries) * l4::page_size;
    });
    tlb_is_stale |= status != 0;
    // The processor does not tell reading from executing.
    return ((status & entry::accessed) != 0 ? l4::rights::read_execute : 0) |
           ((status & entry::dirty) != 0 ? l4::rights::write : 0);
}

bool provide_physical(Space& sigma0, Region region) {
    if (region.end > user_limit || sigma0.is_reserved(region)) {
        return false;
    }
    Entry* node = nullptr;
    for (Word address = region.start; address < region.end; address += l4::page_size, ++node) {
        if (node == nullptr || table_index(address, 0) == 0) {
            node = sigma0.provide_entry(address);
            if (node == nullptr) {
                return false;
            }
        }
        if (*node == 0) {
            tree::add_root(node, address | entry::present | entry::writable | entry::user);
        }
    }
    return true;
}

} // namespace kernel::mapping
