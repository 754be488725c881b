// Two sets are compared by the sums of their members' hashes, so neither need be in memory.
#include "servers/store/scrub/audit.h"

namespace store {
namespace {

constexpr std::uint32_t leaves_at_a_time = 64;

void check_segment(Shelf& shelf, const Run& run, const Segment& segment,
                   std::vector<std::string>& faults) {
    const auto summary = shelf.read_summary(run, segment);
    if (!summary) {
        faults.push_back(Shelf::mention(run, segment, segment.leaves) + ", is damaged");
        return;
    }
    for (std::uint32_t leaf = segment.merged_leaves; leaf < segment.leaves;) {
        const auto leaves = shelf.read_leaves(run, segment, **summary, leaf, leaves_at_a_time);
        if (!leaves) {
            faults.push_back(Shelf::mention(run, segment, leaf) + ", is damaged");
        }
        leaf += leaves ? (*leaves)->count : 1;
    }
}

// Neighbouring spans add up to the same as one that covers them.
struct BlockSum {
    void add(Span span) {
        count += span.count;
        hashes += checksum(bytes_of(span.end())) - checksum(bytes_of(span.start));
    }
    bool operator==(const BlockSum&) const = default;

    std::uint64_t count = 0;
    std::uint64_t hashes = 0;
};

class Ledger {
public:
    explicit Ledger(Store& store) : store_(store) {}

    Result<bool> add(const Record& record) {
        const Slot slot = record.key.slot;
        if (slot != slot_) {
            close_slot();
            slot_ = slot;
        }
        if (is_versioned(slot)) {
            TRY(add_versioned(record));
        } else if (slot.object == free_map) {
            add_group(record);
        } else {
            changes_ -= checksum(bytes_of(record.key));
        }
        return true;
    }

    void finish(std::vector<std::string>& faults) {
        close_slot();
        if (in_files_ != in_map_ || in_map_.count != store_.root().data_blocks) {
            faults.push_back("files have " + std::to_string(in_files_.count) +
                             " blocks, which are not the " + std::to_string(in_map_.count) +
                             " that the free map has in use");
        }
        if (changes_ != 0) {
            faults.emplace_back("the list of changes doesn't match the records");
        }
        if (unseen_ != 0 && !store_.records().has_sweeps()) {
            faults.push_back(std::to_string(unseen_) + " records belong to no version");
        }
    }

private:
    Result<void> add_versioned(const Record& record) {
        stamps_.push_back(record.key.stamp);
        is_whiteout_.push_back(record.value.empty());
        if (record.key.stamp != first_stamp) {
            changes_ += checksum(bytes_of(change_for(record.key)));
        }
        if (is_chunk(record.key.slot)) {
            Chunk chunk = TRY(store_.records().chunk_in(record));
            BlockSet counted;
            for (const Chunk& other : chunks_) {
                counted |= chunk.common(other);
            }
            for (const Span& span : chunk.without(counted)) {
                in_files_.add(span);
            }
            chunks_.push_back(std::move(chunk));
        }
        return {};
    }

    void add_group(const Record& record) {
        const Space::Bits used = Space::unpack(record.value).value_or(Space::Bits{});
        const auto has = [&](unsigned bit) { return (used[bit / 64] >> bit % 64 & 1) != 0; };
        for (unsigned first = 0, end = 0; first < Space::group_blocks; first = ++end) {
            while (end < Space::group_blocks && has(end)) {
                ++end;
            }
            if (end != first) {
                in_map_.add({record.key.slot.field * Space::group_blocks + first, end - first});
            }
        }
    }

    // A whiteout that a new record covers waits for the next pruning of its slot.
    void close_slot() {
        const std::vector<bool> seen = store_.lineage().seen(stamps_);
        for (std::size_t index = 0; index < seen.size(); ++index) {
            unseen_ += seen[index] || is_whiteout_[index] ? 0 : 1;
        }
        stamps_.clear();
        is_whiteout_.clear();
        chunks_.clear();
    }

    Store& store_;
    Slot slot_;
    std::vector<Stamp> stamps_;
    std::vector<bool> is_whiteout_;
    std::vector<Chunk> chunks_;
    BlockSum in_files_;
    BlockSum in_map_;
    std::uint64_t changes_ = 0;
    std::uint64_t unseen_ = 0;
};

} // namespace

std::vector<std::string> audit(Store& store) {
    std::vector<std::string> faults;
    for (const Run& run : store.index().runs()) {
        for (const Segment& segment : run.segments) {
            check_segment(store.shelf(), run, segment, faults);
        }
    }
    if (faults.empty()) {
        Ledger ledger(store);
        const auto add = [&](const Record& record) { return ledger.add(record); };
        if (store.index().scan({{}, last_key}, nullptr, add)) {
            ledger.finish(faults);
        } else {
            faults.emplace_back("the index can't be read to its end");
        }
    }
    return faults;
}

} // namespace store
