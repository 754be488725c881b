// The allocation table, read a page at a time into a bounded cache.
//
// A changed page may be written at any moment. WriteBack holds back each change for which that
// would not be safe.
#pragma once

#include <vector>

#include "libfs/volume/dos/salvage.h"
#include "servers/fat/layout/geometry.h"

namespace fat {

class Table {
public:
    // It caches about `memory` bytes, and never less than 1 MiB.
    Table(Device& device, const Geometry& geometry, Health& health, Cluster next_free,
          std::size_t memory = 0);

    // Reads the chain that starts at `first`, or only `enough` clusters of it. One longer than
    // `limit` is damage, which is reported under the name `owner`.
    [[nodiscard]] Result<Chain> follow(Cluster first, std::uint32_t limit, std::string_view owner,
                                       std::uint32_t enough = max_fat32_clusters);

    // How many links all calls of `follow` have followed.
    [[nodiscard]] std::uint64_t followed() const { return followed_; }

    // A cluster's entry: its successor, none if it is free, or a mark.
    [[nodiscard]] Result<Cluster> next(Cluster cluster);
    // The first cluster from `from` on that is not free, or none.
    [[nodiscard]] Result<Cluster> next_taken(Cluster from);
    // The first cluster from `from` on whose entry `other` has differently, or none.
    [[nodiscard]] Result<Cluster> next_difference(Table& other, Cluster from);
    [[nodiscard]] bool is_end(Cluster next) const { return next >= Cluster{mask_ - 7}; }
    // An end mark that is valid, but that other systems don't write: see write_back.h.
    [[nodiscard]] Cluster own_end() const { return Cluster{mask_ - 2}; }
    [[nodiscard]] bool is_own_end(Cluster next) const { return next == own_end(); }
    [[nodiscard]] bool is_bad(Cluster next) const { return next == Cluster{mask_ - 8}; }

    // Some entries of FAT12 lie in two atoms, so a power cut can leave half of a change. A file's
    // size says where its chain ends, but a directory has none. Such a link of a directory is
    // therefore made in two steps, by way of a value that is no cluster: an end mark of which only
    // the part in the first atom has changed.
    [[nodiscard]] bool straddles(Cluster cluster) const;
    // Whether a power cut keeps or loses the changes to two entries together.
    [[nodiscard]] bool in_one_atom(Cluster one, Cluster other) const;
    [[nodiscard]] static Cluster half_link(Cluster from, Cluster to);
    // Like allocate, for one cluster whose half link from `from` can't be taken for another.
    [[nodiscard]] Result<Run> allocate_for_half_link(Cluster from);

    // Takes up to `wanted` free neighbours and makes a chain of them, right behind `after` if it
    // can. The run is empty if the volume is full.
    [[nodiscard]] Result<Run> allocate(Cluster after, std::uint32_t wanted);
    [[nodiscard]] Result<void> link(Cluster from, Cluster to);
    // With this server's own end mark, as allocate does; and with the usual one.
    [[nodiscard]] Result<void> end_chain(Cluster last);
    [[nodiscard]] Result<void> end_for_good(Cluster last);
    // For a chain that has our own end mark: this change alone is never `needed`.
    [[nodiscard]] Result<void> end_for_good_in_time(Cluster last);
    [[nodiscard]] Result<void> release(Run run);
    // Takes runs as Chain::pop gave them, and frees each chain from its start. A page can be
    // written midway, and what is left must still lead to its end mark.
    [[nodiscard]] Result<void> release_popped(std::span<const Run> runs);

    // FAT16 and FAT32 keep a "cleanly unmounted" bit in entry 1. It counts if every copy has it.
    [[nodiscard]] Result<bool> marked_clean();
    [[nodiscard]] Result<void> mark_clean(bool clean);

    // Reads the pages that have not been counted yet: `uncounted_bytes` of them.
    [[nodiscard]] Result<std::uint32_t> count_free();
    // The same, without those beyond the end of the device. Only the first call takes any time.
    [[nodiscard]] Result<std::uint32_t> count_usable();
    [[nodiscard]] std::uint32_t usable_in(Run run) const {
        return std::min(run.count,
                        usable_end_ - std::min(usable_end_, std::to_underlying(run.first)));
    }
    [[nodiscard]] Offset uncounted_bytes() const;
    [[nodiscard]] Cluster next_free() const { return Cluster{cursor_}; }
    // Has the next search start there, as if what was taken and given back had never been.
    void reuse_from(Cluster first) { cursor_ = std::to_underlying(first); }

    // Writes each changed page to every copy of the table, without a flush.
    enum class Reach : std::uint8_t { needed, all };
    [[nodiscard]] Result<void> write_changes(Reach reach = Reach::all);
    // Whether anything was changed since the last such question.
    [[nodiscard]] bool take_changed() { return std::exchange(changed_, false); }
    // Whether anything was written since the last such question.
    [[nodiscard]] bool take_written() { return std::exchange(written_, false); }

private:
    // All of FAT12 fits in one page, so no entry straddles two.
    static constexpr std::uint32_t page_entries = 4096;
    static constexpr std::uint16_t uncounted = 0xffff;
    static constexpr std::uint16_t absent = 0xffff;

    struct Page {
        std::uint32_t number = 0;
        std::uint32_t changed_atoms = 0; // a bit for each
        std::uint32_t needed_atoms = 0;  // some of those
        bool recent = false;
        bool listed = false;
        std::vector<std::byte> bytes;
    };

    struct Summary {
        std::uint16_t free = uncounted; // until the page is first read
        std::uint16_t cached_at = absent;
    };

    [[nodiscard]] Result<Page*> page_of(std::uint32_t entry);
    [[nodiscard]] Result<Page*> load(std::uint32_t number);
    [[nodiscard]] Result<std::size_t> vacate();
    [[nodiscard]] Result<void> write_atoms(Page& page, std::uint32_t atoms);
    [[nodiscard]] std::uint32_t count_zeros(const Page& page, std::uint32_t end) const;
    [[nodiscard]] Result<std::uint32_t> free_in(std::uint32_t number);
    [[nodiscard]] std::uint32_t decode(const Page& page, std::uint32_t entry) const;
    [[nodiscard]] Result<std::uint32_t> get(std::uint32_t entry);
    [[nodiscard]] Result<void> set(std::uint32_t entry, std::uint32_t value);
    // The values rise by `step`.
    [[nodiscard]] Result<void> set_run(Run run, std::uint32_t value, std::uint32_t step);
    // The caller must note_change() too.
    void store(Page& page, std::uint32_t entry, std::uint32_t value);
    void note_change(Page& page, std::uint32_t first, std::uint32_t last);
    [[nodiscard]] Result<Run> free_run_at(std::uint32_t entry, std::uint32_t wanted);
    [[nodiscard]] Result<Run> search(std::uint32_t wanted);
    [[nodiscard]] std::uint32_t clean_bit() const;

    Device& device_;
    const Geometry& geometry_;
    Health& health_;
    const std::uint32_t bits_;
    const std::uint32_t mask_;       // also the usual end mark
    const std::uint32_t end_;        // the first entry that is no cluster
    const std::uint32_t usable_end_; // the first that is not wholly on the device
    const std::size_t max_pages_;
    std::uint32_t cursor_;
    std::vector<Summary> summaries_;
    std::size_t uncounted_pages_ = summaries_.size();
    std::uint32_t usable_free_ = 0;    // in the pages that are counted
    std::vector<Page> pages_;          // they never move
    std::vector<Page*> changed_pages_; // those that are `listed`
    std::size_t hand_ = 0;
    std::uint64_t followed_ = 0;
    bool changed_ = false;
    bool written_ = false;
};

} // namespace fat
