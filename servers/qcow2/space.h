// The file's clusters: which are free, their refcounts, and the order in which changes are stored.
//
// The disk's bytes and the first contents of a new table go to the file at once. Changes of tables
// wait in memory for a commit, which has a flush between each two of these steps:
//
//   1. refcounts that have risen
//   2. the refcount table's entries for new blocks, if there are any
//   3. L1 and L2 entries
//   4. refcounts that have fallen. Only now can those clusters get another use
//
// So whatever part of a step a power cut keeps, an entry names only a cluster that is counted and
// wholly written, and no refcount is too low. One that is too high is a leak, which the next
// writer's census frees.
#pragma once

#include "servers/qcow2/census.h"
#include "servers/qcow2/tables.h"

namespace qcow2 {

// Whole clusters, side by side.
struct Run : Extent {
    bool is_zeroed = false;
};

class Space {
public:
    Space(File& file, Header& header, Tables& tables, block::Health& health, const Census& census);

    // At least one free cluster, and at most `length` bytes. The image doesn't know of that until
    // claim(), so a run that is only taken can't leak. Then a commit needs no more room for it.
    [[nodiscard]] Result<Run> take(Offset length);
    [[nodiscard]] Result<void> claim(Extent run);
    void give_back(Extent run);

    // For a table: one cluster, taken and claimed, with a copy of `original` or else with zeros.
    [[nodiscard]] Result<Offset> make_table(Offset original);

    // One use of each cluster that the range touches ends with the next commit.
    void release(Extent range) { releases_.push_back(range); }

    [[nodiscard]] Result<void> clear(Run run);
    [[nodiscard]] Result<void> lengthen(Offset length);
    // Cuts off the free clusters at the file's end, if the file allows that.
    void trim();

    // All that was written before is durable afterwards.
    [[nodiscard]] Result<void> commit();
    // Bounds what waits in memory.
    [[nodiscard]] Result<void> commit_if_due();
    [[nodiscard]] bool is_settled() const {
        return tables_.changed_pages() == 0 && releases_.empty();
    }

private:
    [[nodiscard]] Offset block_index(Offset cluster) const {
        return (cluster >> header_.cluster_bits) / header_.counts_per_block();
    }
    [[nodiscard]] Result<Run> cut(Offset length);
    [[nodiscard]] Result<std::uint64_t> recount(Offset cluster, bool is_claimed);
    [[nodiscard]] Result<void> add_block(Offset entry);
    [[nodiscard]] Result<void> grow_table();
    [[nodiscard]] Result<void> fill_table(Extent old_table, Run area, Offset blocks);
    [[nodiscard]] Result<void> flush() { return health_.vital(file_.flush()); }

    File& file_;
    Header& header_;
    Tables& tables_;
    block::Health& health_;
    std::map<Offset, Offset> free_; // the start and end of runs, which never touch
    Offset end_;                    // all from here on is free too
    Offset zeros_from_;             // and from here on, all of that is known to be zeros
    Offset taken_ = 0;              // since the last commit
    Offset stubborn_size_ = 0;      // at which the file has refused to shrink
    std::vector<Extent> releases_;
};

} // namespace qcow2
