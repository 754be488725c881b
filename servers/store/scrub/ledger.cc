// Two sets are compared by the sums of their members' hashes, so neither need be in memory.
#include "servers/store/scrub/ledger.h"

namespace store {
namespace {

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
    Ledger(Store& store, Faults& faults) : store_(store), faults_(faults) {}

    Result<bool> add(const Record& record) {
        const Slot slot = record.key.slot;
        store_.environment().note_progress();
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

    void finish() {
        close_slot();
        if (in_files_ != in_map_ || in_map_.count != store_.root().data_blocks) {
            faults_.add("files have " + std::to_string(in_files_.count) +
                        " blocks, which are not the " + std::to_string(in_map_.count) +
                        " that the free map has in use");
        }
        if (changes_ != 0) {
            faults_.add("the list of changes doesn't match the records");
        }
        if (unseen_ != 0 && !store_.records().has_sweeps()) {
            faults_.add(std::to_string(unseen_) + " records belong to no version");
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
        const Field group = record.key.slot.field;
        const std::optional<Space::Bits> bits = Space::unpack(record.value);
        if (!bits || record.key.stamp != first_stamp ||
            group > store_.root().blocks / Space::group_blocks) {
            faults_.add("the record of free space " + std::to_string(group) + " is impossible");
            return;
        }
        const Space::Bits& used = *bits;
        const auto has = [&](unsigned bit) { return (used[bit / 64] >> bit % 64 & 1) != 0; };
        for (unsigned first = 0, end = 0; first < Space::group_blocks; first = ++end) {
            while (end < Space::group_blocks && has(end)) {
                ++end;
            }
            if (end != first) {
                add_used({group * Space::group_blocks + first, end - first});
            }
        }
    }

    void add_used(Span span) {
        in_map_.add(span);
        if (store_.space().is_in_index(span)) {
            faults_.add("files and the index share blocks from " + std::to_string(span.start));
        }
        if (span.end() > store_.device().size() / block_size) {
            faults_.add("files have blocks beyond the end of the image, which is cut short");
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
    Faults& faults_;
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

Result<void> check_ledger(Store& store, Faults& faults) {
    Ledger ledger(store, faults);
    TRY(store.index().scan({{}, last_key}, nullptr,
                           [&](const Record& record) { return ledger.add(record); }));
    ledger.finish();
    return {};
}

} // namespace store
