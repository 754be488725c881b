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
#include <map>
#include <optional>

#include "servers/store/index/cursor.h"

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
        const auto change = top_.lower_bound(first_key_of(slot));
        return change != top_.end() && change->first.slot == slot;
    }
    // Every record in the range. With `sight`, damage that can't concern it is passed over.
    [[nodiscard]] Result<void> scan(const KeyRange& range, const Sight* sight,
                                    const Visitor& visit);
    [[nodiscard]] bool is_scanning() const { return scans_ != 0; }

    void put(const Key& key, std::string_view value) { change({key, value, false}); }
    void erase(const Key& key) { change({key, {}, true}); }

    // ---- The top: index.cc

    [[nodiscard]] std::size_t top_bytes() const { return top_bytes_; }
    [[nodiscard]] bool is_top_full() const {
        return top_bytes_ >= segment_leaves_ * block_size * 7 / 8;
    }
    [[nodiscard]] std::size_t changed_bytes() const { return changed_bytes_; }
    // Appends the records that have changed since the last call, or the last spill().
    void take_changes(std::string& bytes);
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
    struct Change {
        std::string value;
        bool cancels = false;
        bool is_listed = false; // in changed_
    };
    using Top = std::map<Key, Change>;

    [[nodiscard]] static Record record_of(const Top::value_type& change) {
        return {change.first, change.second.value, change.second.cancels};
    }
    void change(const Record& record);
    // False only if the run is known to have no record of the slot from `key` on.
    [[nodiscard]] bool may_have(const Run& run, const Key& key, std::uint64_t hash, bool may_read);
    // Whether a record that cancels can be left out of a run that is newer than `older`.
    [[nodiscard]] bool cancels_nothing(const Record& record, std::span<const Run> older);

    void plan_merge();
    void start_merge(std::size_t inputs);
    void drop_merged(Run& run, const Key& floor);

    Shelf& shelf_;
    Room& room_;
    std::uint32_t segment_leaves_;
    Top top_;
    std::size_t top_bytes_ = 0;
    std::size_t top_cancelling_ = 0;
    std::vector<Top::iterator> changed_;
    std::size_t changed_bytes_ = 0;
    std::vector<Run> runs_; // the newest first
    std::uint64_t last_run_ = 0;
    std::size_t put_bytes_ = 0;
    std::size_t step_interval_ = SIZE_MAX;
    std::shared_ptr<const Leaves> found_; // holds the value that find() gave
    unsigned scans_ = 0;
};

} // namespace store
