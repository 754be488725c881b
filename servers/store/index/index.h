// A sorted map from keys to values that never overwrites: a cache-oblivious look-ahead array.
//
// A change goes to the *top*, in memory. A full top is written as a new run, and runs are merged
// into ever larger ones, so all writing is sequential. An erasure is a record that cancels. Of
// records with one key, that of the newest run counts, and a run's filter spares nearly all reads
// of runs that lack the slot.
//
// The index commits nothing. The store writes what take_changes() gives to its journal, and what
// pack() gives to its manifest.
#pragma once

#include <functional>
#include <optional>

#include "servers/store/index/cursor.h"
#include "servers/store/index/top.h"

namespace store {

class Index {
public:
    // Returns whether to go on. It may read the index and put(), but nothing else may change it.
    using Visitor = std::function<Result<bool>(const Record&)>;

    Index(Shelf& shelf, Room& room, std::uint32_t segment_leaves)
        : shelf_(shelf), room_(room), segment_leaves_(segment_leaves) {}

    // ---- Records: index.cc

    // The newest record of the slot that `sight` sees. Its value lasts until the next call.
    [[nodiscard]] Result<std::optional<Record>> find(Slot slot, const Sight& sight,
                                                     bool skips_top = false);
    [[nodiscard]] bool top_has(Slot slot) const {
        const auto change = top_.within_slot(first_key_of(slot), Filter::hash(slot));
        return change != top_.end() && change->first.slot == slot;
    }
    // Every record in the range. With `sight`, damage that can't concern it is passed over.
    [[nodiscard]] Result<void> scan(const KeyRange& range, const Sight* sight,
                                    const Visitor& visit);
    // Whether a scan would read at most that many leaves.
    [[nodiscard]] bool can_scan_within(const KeyRange& range, std::uint64_t leaves);
    [[nodiscard]] bool is_scanning() const { return scans_ != 0; }

    void put(const Key& key, std::string_view value) { change({key, value, false}); }
    void erase(const Key& key) { change({key, {}, true}); }

    // ---- The top: index.cc

    [[nodiscard]] std::size_t top_bytes() const { return top_.bytes(); }
    [[nodiscard]] std::size_t top_memory() const { return top_.memory(); }
    [[nodiscard]] std::size_t changed_bytes() const { return top_.changed_bytes(); }
    // Appends the records that have changed since the last call, or the last spill().
    void take_changes(std::string& bytes) { top_.take_changes(bytes); }
    // False if they are no such records.
    [[nodiscard]] bool replay(std::string_view changes);
    // Writes the top as a run.
    [[nodiscard]] Result<void> spill();

    // ---- Merging: merging.cc

    [[nodiscard]] bool is_merging() const;
    // Whether so much was put since the last step that merging would fall behind without another.
    [[nodiscard]] bool is_step_due() const { return put_bytes_ >= step_interval_; }
    // Writes at most one segment. If reading fails, nothing has changed.
    [[nodiscard]] Result<void> merge_step();
    // Whether cancelled records take much of the space.
    [[nodiscard]] bool is_wasteful() const;
    // Starts a merge of all runs into one, unless a merge is under way.
    void merge_all();

    // ---- The runs: index.cc

    [[nodiscard]] const std::vector<Run>& runs() const { return runs_; }
    void pack(Packer& packer) const;
    void unpack(Unpacker& unpacker, Span heap);
    // Reads as many summaries as the shelf holds, so that even the first lookup takes one read.
    void fetch_summaries();

private:
    void change(const Record& record) { put_bytes_ += top_.put(record) ? record.size() : 0; }
    // False only if the run is known to have no record in the range, which `hash` stands for.
    [[nodiscard]] bool may_have(const Run& run, const KeyRange& range, std::uint64_t hash,
                                bool may_read);
    [[nodiscard]] bool may_have(const Run& run, const KeyRange& range);
    // Whether a record that cancels can be left out of a run that is newer than `older`.
    [[nodiscard]] bool cancels_nothing(const Record& record, std::span<const Run> older);

    void plan_merge();
    void start_merge(std::size_t inputs);
    void drop_merged(Run& run, const Key& floor);

    Shelf& shelf_;
    Room& room_;
    std::uint32_t segment_leaves_;
    std::vector<Run> runs_; // the newest first
    std::uint64_t last_run_ = 0;
    std::size_t put_bytes_ = 0;
    std::size_t step_interval_ = SIZE_MAX;
    std::shared_ptr<const Leaves> found_; // holds the value that find() gave
    unsigned scans_ = 0;
    Top top_;
};

} // namespace store
