// An address space: its page tables, and the areas of its KIP and UTCBs.
#pragma once

#include <l4/utcb.h>

#include "kernel/core/paging.h"

namespace kernel {

struct Region {
    Word start = 0;
    Word end = 0;

    /// Empty for an fpage smaller than a page. May reach beyond `user_limit`.
    static Region of(l4::Fpage page) {
        if (page.is_whole_space()) {
            return {0, Word{1} << 63};
        }
        if (page.size_bits() < l4::page_bits || page.base() >= user_limit) {
            return {};
        }
        return {page.base(), page.base() + page.size()};
    }

    [[nodiscard]] Word size() const { return end - start; }
    [[nodiscard]] bool contains(Word address) const { return address - start < size(); }
    [[nodiscard]] bool overlaps(Region other) const {
        return start < other.end && other.start < end;
    }
};

class Space {
public:
    enum class Role : std::uint8_t { ordinary, root_task, sigma0 };

    /// Null when memory has run out.
    [[nodiscard]] static Space* create(Role role = Role::ordinary);

    /// A space lives as long as it has threads. It must not be loaded when the last one leaves.
    void add_thread() { ++thread_count_; }
    void remove_thread();

    [[nodiscard]] bool is_privileged() const { return role_ != Role::ordinary; }
    [[nodiscard]] bool is_sigma0() const { return role_ == Role::sigma0; }
    [[nodiscard]] Entry* root() const { return root_; }
    [[nodiscard]] Word page_table() const { return physical_address(root_); }

    /// Does nothing once a thread of the space has been active.
    [[nodiscard]] l4::Error set_areas(l4::Fpage kip_area, l4::Fpage utcb_area);
    [[nodiscard]] bool has_areas() const { return utcb_area_.size() != 0; }
    [[nodiscard]] bool is_utcb_location(Word address) const {
        return utcb_area_.contains(address) && address % l4::utcb_size == 0;
    }
    /// Where nothing can be mapped.
    [[nodiscard]] bool is_reserved(Region region) const {
        return kip_area_.overlaps(region) || utcb_area_.overlaps(region);
    }
    [[nodiscard]] Word kip_address() const { return kip_area_.start; }

    /// Maps the KIP and the page of a UTCB. Null when memory has run out.
    [[nodiscard]] l4::Utcb* provide_utcb(Word location);
    /// Null unless provided.
    [[nodiscard]] l4::Utcb* find_utcb(Word location) const;

    /// The leaf entry of a user address, with any tables that it needs. Null when memory has run
    /// out.
    [[nodiscard]] Entry* provide_entry(Word address);

    /// Calls `visit(entries, part)` for each part of `region` that has a leaf table, until it
    /// returns false.
    template <typename Visit>
    bool for_each_table(Region region, Visit visit) const {
        const Word end = region.end < user_limit ? region.end : user_limit;
        for (Word address = region.start; address < end;) {
            const auto [found, level] = descend(address);
            const Word boundary = (address | (entry_span(level == 0 ? 1 : level) - 1)) + 1;
            if (level == 0 && !visit(found, Region{address, boundary < end ? boundary : end})) {
                return false;
            }
            address = boundary;
        }
        return true;
    }

    Word control = 0; // SpaceControl's

private:
    struct Position {
        Entry* entry;
        unsigned level;
    };

    /// The leaf entry of a user address, or the empty entry where the way to it ends.
    [[nodiscard]] Position descend(Word address) const {
        Entry* found = &root_[table_index(address, root_level)];
        unsigned level = root_level;
        while (level > 0 && *found != 0) {
            found = &table_below(*found)[table_index(address, --level)];
        }
        return {found, level};
    }

    Entry* root_ = nullptr;
    Region kip_area_;
    Region utcb_area_;
    unsigned thread_count_ = 0;
    Role role_ = Role::ordinary;
    bool areas_fixed_ = false;
};

} // namespace kernel
