// The order in which changes reach the device.
//
// File data, and the zeros of a new directory cluster, are written at once. Metadata waits in
// memory, where any number of operations share one commit of two barriers:
//
//   0. Before the first change, the volume is durably signed and marked dirty (marks.h).
//   1. What nothing points to yet, and what takes a pointer away: the data, the table (new chains,
//      and links that lengthen a file beyond its recorded size), and the erasing of entries.
//      Barrier.
//   2. What points to the things of step 1: new and changed entries, and the links that lengthen
//      a directory. Barrier.
//   3. The clusters that steps 1 and 2 left unreachable become free, and only now can be reused.
//      The table that says so goes out with the next change to it, or when the volume comes to
//      rest. Nothing depends on a usual end mark (see below), so that may wait for the rest.
//
// So an entry never shows bytes that were not written for it, nor shares a cluster with another
// file, and a name is gone before it is given out again. One directory sector can hold changes of
// both steps (block::StagedSectors). Writes within a step may land in any order.
//
// A chain has this server's own end mark for as long as a cut could leave it without an owner:
// from its growth until step 3, and from before its entry lets go of it. That is what shows it to
// be ours, and no recording that some camera never got to name. Erasing such an entry in step 1
// therefore takes one more barrier before it.
//
// A rename, a new entry that straddles sectors, and a truncation that keeps part of a chain need
// their own order; they get it by committing in mid-course.
//
// A power cut can leave only these, and only on a volume marked dirty (see survey.h):
//   - chains that no entry names, or that go on beyond their file's size. Each has our own end
//     mark, or breaks off where it passes from one atom of the table to another;
//   - our own end mark on a whole file, table copies that differ, and a stale count of free
//     clusters;
//   - entries beyond a directory's end mark, and long slots without their short one;
//   - entries with a rename mark: one file or directory under both names, or under one of them,
//     its ".." naming either parent (rename_mark.h);
//   - on FAT12, half of a change to the entry that ends a chain, if it straddles sectors (table.h).
#pragma once

#include <vector>

#include "libfs/block/staged_sectors.h"
#include "servers/fat/marks.h"

namespace fat {

class WriteBack {
public:
    WriteBack(Device& device, Environment& environment, const Geometry& geometry, Table& table,
              Marks& marks, Health& health)
        : device_(device), geometry_(geometry), table_(table), marks_(marks), health_(health),
          sectors_(device, environment, health) {}

    // A volume that someone else left dirty stays so, and its marks are not touched.
    enum class Ending : std::uint8_t { clean, dirty };

    // Step 0.
    [[nodiscard]] Result<void> start(Signature signature, Ending ending);
    [[nodiscard]] bool started() const { return changing_; }
    // Comes before each operation that changes anything. It may commit.
    [[nodiscard]] Result<void> begin_change();

    // Like Table::allocate, but commits to reclaim freed clusters before it gives up.
    [[nodiscard]] Result<Run> allocate(Cluster after, std::uint32_t wanted);

    // Step 1. `position` is the offset on the device of slots that lie in one atom; `mark` is
    // mark_erased or mark_end.
    void note_data_written() { data_written_ = true; }
    [[nodiscard]] Result<void> erase_slots(Offset position, std::uint32_t count, std::uint8_t mark);
    // Fills a directory's new cluster with `slots` and zeros.
    [[nodiscard]] Result<void> start_cluster(Cluster cluster, std::span<const ShortSlot> slots);
    // Step 2.
    [[nodiscard]] Result<void> put_slots(Offset position, ConstBytes slots);
    // Gives a cluster of zeros, which step 2 links to a directory's last.
    [[nodiscard]] Result<Run> lengthen_directory(Cluster last);
    // The entry that is staged covers the chain that ends here, so step 3 ends it in the usual way.
    void settle(Cluster last) { settled_.push_back(last); }
    // Comes before the commit in which an entry lets go of a chain, or of its end.
    [[nodiscard]] Result<void> disown(const Chain& chain);
    // Has step 2 write the mark, so that a disown() after that commit costs no barrier.
    void prepare_to_disown(const Chain& chain);
    // Step 3. Empties the chain.
    void retire(Chain& chain);

    // Retired clusters don't count: if they are never freed, a repair finds them.
    [[nodiscard]] bool has_staged() const { return sectors_.size() != 0 || !links_.empty(); }
    [[nodiscard]] bool pending() const {
        return has_staged() || !retired_.empty() || !settled_.empty();
    }
    // Without those beyond the end of the device.
    [[nodiscard]] std::uint32_t retired_clusters() const { return retired_clusters_; }

    [[nodiscard]] Result<void> commit();
    // Commits, and makes step 3 durable too, so that a cut leaves nothing in flux.
    [[nodiscard]] Result<void> come_to_rest();
    // Commits, and flushes what others wrote to the device through routes.
    [[nodiscard]] Result<void> sync();
    // Writes everything, then clears the marks unless the volume is damaged.
    [[nodiscard]] Result<void> stop();

private:
    using Sectors = block::StagedSectors;

    struct Link {
        Cluster from;
        Cluster to;
    };

    template <typename Take>
    [[nodiscard]] Result<Run> allocate_by(Take take);
    [[nodiscard]] Result<void> write_sectors(Sectors::Step step);
    using Reach = Table::Reach;
    // What step 3 has changed in the table is not `needed` by itself.
    [[nodiscard]] Result<void> barrier(Reach reach = Reach::needed);
    [[nodiscard]] Result<void> write_steps();
    [[nodiscard]] Result<void> settle_ends();
    [[nodiscard]] Result<void> mark(Result<void> written);
    [[nodiscard]] Result<void> write_hints();

    Device& device_;
    const Geometry& geometry_;
    Table& table_;
    Marks& marks_;
    Health& health_;
    Sectors sectors_;
    std::vector<Link> links_;
    std::vector<Run> retired_;
    std::vector<Cluster> settled_;
    std::vector<Cluster> disowned_;
    std::uint32_t retired_clusters_ = 0;
    Ending ending_ = Ending::clean;
    bool data_written_ = false; // or anything else but the table, since the last barrier
    bool changing_ = false;
};

} // namespace fat
