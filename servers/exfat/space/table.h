// The table of cluster chains, read a page at a time into a bounded cache. Only the bitmap says
// what is free, and the table's entries for other clusters than a chain's mean nothing.
//
// A changed page may be written at any moment. WriteBack holds back the one kind of change for
// which that would not be safe.
#pragma once

#include <map>

#include "servers/exfat/layout/entry_set.h"
#include "servers/exfat/layout/geometry.h"

namespace exfat {

// As many of an allocation's clusters as can be told.
struct Followed {
    Chain chain;
    std::string_view fault; // why that is not all; it completes a sentence about the owner
};

class Table {
public:
    // It caches about `memory` bytes.
    Table(Device& device, const Geometry& geometry, Health& health, std::size_t memory)
        : device_(device), geometry_(geometry), health_(health),
          max_pages_(std::max<std::size_t>(memory / sizeof(Page), 16)) {}

    // It never looks beyond the size. Fails only if the table can't be read.
    [[nodiscard]] Result<Followed> follow(const Allocation& allocation);
    // How many links all calls of `follow` have followed.
    [[nodiscard]] std::uint64_t followed() const { return followed_; }

    [[nodiscard]] Result<Cluster> next(Cluster cluster);
    // Makes a chain of the run, which then goes on to `next`. Failing is vital.
    [[nodiscard]] Result<void> link(Run run, Cluster next);

    [[nodiscard]] bool has_changes() const { return !changed_.empty(); }
    // Without a flush.
    [[nodiscard]] Result<void> write_changes();
    // Whether anything was written since the last such question.
    [[nodiscard]] bool take_written() { return std::exchange(written_, false); }

private:
    static constexpr std::uint32_t page_entries = 1024;
    static constexpr std::uint32_t atom_entries = atom_size / sizeof(Cluster);

    struct Page {
        std::array<Cluster, page_entries> entries{};
        std::uint32_t number = 0;
        std::uint32_t changed_atoms = 0; // a bit for each
    };

    [[nodiscard]] Result<Page*> page_of(Cluster cluster);

    Device& device_;
    const Geometry& geometry_;
    Health& health_;
    const std::size_t max_pages_;
    std::map<std::uint32_t, Page> pages_;
    std::vector<Page*> changed_;
    Page* recent_ = nullptr;
    std::uint64_t followed_ = 0;
    bool written_ = false;
};

} // namespace exfat
