// The order in which changes reach the device.
//
// File data, and the zeros of a new directory cluster, are written at once. Metadata waits in
// memory, where any number of operations share one commit:
//
//   0. Before the first change, the volume is durably marked dirty, and signed (marks.h).
//   1. The allowance is raised to cover each cluster that this commit gives or takes. Barrier.
//   2. What nothing points to yet, and what takes a pointer away: the table, the bitmap, the
//      erasing of entries, and the fillers that take a directory's end mark away. Barrier.
//   3. What points to those things: new and changed entries, and the links that lengthen the root.
//      Barrier.
//   4. The clusters that are now unreachable become free, and only now can be reused. The bitmap
//      that says so goes out with the next commit, or when the volume comes to rest. The allowance
//      falls to what is still without an owner.
//
// So an entry never shows bytes that were not written for it, never has a cluster that is marked
// free or is another's, and never lies behind an end mark. A name is gone before it is given out
// again. One directory sector can hold changes of steps 2 and 3 (block::StagedSectors). Writes
// within a step may land in any order, and a step with nothing to write has no barrier.
//
// A set's checksum must hold at every moment. So a set that spans atoms appears with its first atom
// last, and vanishes with that one first. After that, only its head changes, and if the head itself
// spans two atoms, only its first slot (exfat_moves.cc). Moves, such sets, and a truncation that
// keeps some clusters get their order by committing in mid-course.
//
// A power cut can leave only these, and only on a volume marked dirty (see repair.h):
//   - taken clusters that no entry has, no more than the allowance;
//   - chains that go on beyond their entry's size;
//   - secondary slots without their primary;
//   - entries with a MoveMark: one file or directory under both its names, or under one of them.
#pragma once

#include "libfs/block/staged_sectors.h"
#include "servers/exfat/marks.h"
#include "servers/exfat/space/bitmap.h"
#include "servers/exfat/space/table.h"

namespace exfat {

class WriteBack {
public:
    WriteBack(Device& device, Environment& environment, const Geometry& geometry, Table& table,
              Bitmap& bitmap, Marks& marks, Health& health)
        : device_(device), geometry_(geometry), table_(table), bitmap_(bitmap), marks_(marks),
          health_(health), sectors_(device, environment, health) {}

    enum class Standing : std::uint8_t {
        tidy,       // it is signed while it changes
        untidy,     // it has lost clusters of others, so no cut of ours could be proven
        left_dirty, // by someone else, and it stays so
    };

    // Step 0. `lost` is how many clusters a repair is about to release.
    [[nodiscard]] Result<void> start(Standing standing, std::uint64_t lost = 0);
    [[nodiscard]] bool started() const { return changing_; }
    // Comes before each operation that changes anything. It may commit.
    [[nodiscard]] Result<void> begin_change();

    // Without those beyond the end of the device.
    [[nodiscard]] std::uint32_t free_clusters() const { return bitmap_.free() + retired_clusters_; }
    // How many of `wanted` clusters can be allocated now. It commits if that frees some.
    [[nodiscard]] Result<std::uint32_t> room_for(std::uint64_t wanted);
    [[nodiscard]] Run allocate(Cluster after, std::uint32_t wanted);
    // The entries that are staged have that many clusters more, or fewer.
    void note_claims(std::int64_t change);
    // At once, so no entry on the device may have them.
    void release(Run run);
    // Step 4. Empties the chain.
    void retire(Chain& chain);

    // A `position` is the offset on the device of slots that lie in one atom.
    void note_data_written() { unflushed_ = true; }
    [[nodiscard]] Result<void> write_zeros(fs::Extent atoms);
    // As they will be after the commit.
    [[nodiscard]] Result<void> get_slots(Offset position, std::span<Slot> slots);
    // Step 2, or with `late` step 3.
    [[nodiscard]] Result<void> erase_slots(Offset position, std::uint32_t count, bool late = false);
    // Step 2: fills the atom's end marks.
    [[nodiscard]] Result<void> close_atom(Offset position);
    // Step 3. It says whether the slots are any different for it.
    [[nodiscard]] Result<bool> put_slots(Offset position, SetView slots);
    void link_root(Cluster last, Cluster next) { root_links_.emplace_back(last, next); }

    // Retired clusters don't count: if they are never freed, a repair finds them.
    [[nodiscard]] bool has_staged() const { return sectors_.size() != 0 || !root_links_.empty(); }

    [[nodiscard]] Result<void> commit();
    // Commits, and makes step 4 durable too, so that a cut leaves nothing in flux.
    [[nodiscard]] Result<void> come_to_rest();
    // Commits, and flushes what others wrote to the device through routes.
    [[nodiscard]] Result<void> sync();
    // Writes everything, then clears the marks unless the volume is damaged.
    [[nodiscard]] Result<void> stop();

private:
    using Sectors = block::StagedSectors;

    [[nodiscard]] Result<void> barrier();
    [[nodiscard]] Result<void> write_allowance();
    [[nodiscard]] Result<void> write_sectors(Sectors::Step step);
    [[nodiscard]] Result<void> write_steps();
    [[nodiscard]] Result<void> write_state(bool dirty, std::uint8_t percent);

    Device& device_;
    const Geometry& geometry_;
    Table& table_;
    Bitmap& bitmap_;
    Marks& marks_;
    Health& health_;
    Sectors sectors_;
    std::vector<std::pair<Cluster, Cluster>> root_links_;
    std::vector<Run> retired_;
    std::uint32_t retired_clusters_ = 0;
    std::uint64_t unowned_ = 0; // taken clusters that no entry has, as memory knows them
    std::uint64_t at_risk_ = 0; // the most that the device can show before the next step 4
    Standing standing_ = Standing::untidy;
    bool unflushed_ = false;
    bool allowance_unflushed_ = false;
    bool changing_ = false;
};

} // namespace exfat
