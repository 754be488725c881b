// An address space: its page tables, the areas of its KIP and UTCBs, and its share of the pool.
//
// A space pays for its own tables, whoever sent the mappings in them: a receiver bounds that by its
// window. A mapping takes no memory but its entry, so a chain costs each space only its own link.
#pragma once

#include <l4/utcb.h>

#include "kernel/core/list.h"
#include "kernel/core/memory/paging.h"
#include "kernel/core/work.h"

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

    /// Of the pool, with its threads'.
    [[nodiscard]] Word pages() const { return pages_ + thread_count_; }
    /// Whether it may have that many more. This may free the empty tables of any space.
    [[nodiscard]] bool make_room(Word more);
    /// In all spaces.
    static void free_all_empty_tables();
    [[nodiscard]] static Word unprivileged_pages();

    [[nodiscard]] bool is_privileged() const { return role_ != Role::ordinary; }
    [[nodiscard]] bool is_sigma0() const { return role_ == Role::sigma0; }
    [[nodiscard]] Entry* root() const { return root_; }
    [[nodiscard]] Word page_table() const { return physical_address(root_); }

    /// Does nothing once the KIP is mapped, for the first thread's activation.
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

    /// False when memory has run out.
    [[nodiscard]] bool open_ports(Region ports);

    /// Maps the KIP and the page of a UTCB. Null when memory has run out.
    [[nodiscard]] l4::Utcb* provide_utcb(Word location);
    /// Null unless provided.
    [[nodiscard]] l4::Utcb* find_utcb(Word location) const;

    /// The leaf entry of a user address, with any tables that it needs. Null when memory has run
    /// out. The entry must be filled before the next `make_room`.
    [[nodiscard]] Entry* provide_entry(Word address) {
        const auto [found, level] = descend(address);
        return level == 0 ? found : add_tables(address, 0);
    }

    /// Calls `visit(entries, part)` for each part of `rest` that has a leaf table; it returns the
    /// address that it got to. Ends early, with the remainder in `rest`, if that is short of the
    /// part's end or if it is time to pause.
    template <typename Visit>
    void for_each_table(Region& rest, Visit visit) const {
        constexpr Word steps_per_descent = 2;
        const Word end = rest.end < user_limit ? rest.end : user_limit;
        while (rest.start < end) {
            if (work::must_pause()) {
                return;
            }
            const auto [found, level] = descend(rest.start);
            const Word boundary = (rest.start | (entry_span(level == 0 ? 1 : level) - 1)) + 1;
            const Region part{rest.start, boundary < end ? boundary : end};
            rest.start = level == 0 ? visit(found, part) : part.end;
            if (rest.start != part.end) {
                return;
            }
            work::spend(steps_per_descent);
        }
        rest.start = rest.end;
    }

    Word control = 0; // SpaceControl's
    Word processor_time = 0;

private:
    struct AllLinks {
        static ListLinks<Space>& of(Space& space) { return space.links_; }
    };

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

    /// As `provide_entry`, and leaves room for `extra_pages`.
    [[nodiscard]] Entry* add_tables(Word address, Word extra_pages);
    [[nodiscard]] Word quota() const;
    /// Of all spaces that share its quota.
    [[nodiscard]] Word account_pages() const;
    [[nodiscard]] bool shares_account(const Space& other) const;
    [[nodiscard]] bool pool_can_spare(Word more) const;
    void free_empty_tables();

    static List<Space, AllLinks> all;

    ListLinks<Space> links_;
    Word pages_ = 2;      // this and the root table, then the other tables and the UTCBs
    Word pages_kept_ = 0; // by the last search for empty tables
    Entry* root_ = nullptr;
    Region kip_area_;
    Region utcb_area_;
    unsigned thread_count_ = 0;
    Role role_ = Role::ordinary;
    bool areas_fixed_ = false;
};

} // namespace kernel
