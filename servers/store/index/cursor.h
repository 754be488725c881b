// Walks the records of runs, in order. The runs must not change meanwhile.
#pragma once

#include "servers/store/index/record.h"
#include "servers/store/index/shelf.h"

namespace store {

struct KeyRange {
    Key first;
    Key last;
};

class RunCursor {
public:
    // With `sight`, it passes over damage that can't concern that version. With `bulk`, it reads
    // that many leaves at a time, and past the shelf.
    RunCursor(Shelf& shelf, const Run& run, const Key& last, const Sight* sight,
              std::uint32_t bulk = 0)
        : shelf_(&shelf), run_(&run), last_(last), sight_(sight), bulk_(bulk) {}

    [[nodiscard]] Result<void> seek(Key key);
    [[nodiscard]] Result<void> advance() { return move_to(at_ + record_.size()); }
    // Null at the end.
    [[nodiscard]] const Record* record() const { return at_ != nullptr ? &record_ : nullptr; }
    // What keeps the record's value in memory.
    [[nodiscard]] const std::shared_ptr<const Leaves>& leaves() const { return leaves_; }

private:
    Result<void> move_to(const char* at) {
        at_ = at;
        return at_ != end_ ? take_record() : enter(leaf_ + 1);
    }
    Result<void> take_record() {
        record_ = Record::at(at_);
        if (last_ < record_.key) {
            at_ = nullptr;
        }
        return {};
    }
    [[nodiscard]] Result<void> enter(std::uint32_t leaf);
    [[nodiscard]] Result<void> open_segment(const Segment* segment);
    [[nodiscard]] std::uint32_t leaves_wanted();
    [[nodiscard]] bool can_do_without(const Presence& presence) const {
        return sight_ != nullptr && is_versioned(last_.slot) && !sight_->may_see(presence);
    }

    Shelf* shelf_;
    const Run* run_;
    Key last_;
    const Sight* sight_;
    std::uint32_t bulk_;
    std::uint32_t ahead_ = 1;
    const Segment* segment_ = nullptr;
    std::shared_ptr<const Summary> summary_;
    std::shared_ptr<const Leaves> leaves_;
    std::uint32_t leaf_ = 0;
    const char* at_ = nullptr;
    const char* end_ = nullptr;
    Record record_;
};

// Several runs as one. Of records with one key, it gives only that of the run that was added first.
class MergingCursor {
public:
    [[nodiscard]] Result<void> add(RunCursor cursor, const Key& first);
    [[nodiscard]] Result<void> advance();
    [[nodiscard]] const Record* record() const {
        return cursors_.empty() ? nullptr : cursors_[least_].record();
    }

private:
    void choose();

    std::vector<RunCursor> cursors_; // none is at its end
    std::size_t least_ = 0;
};

// The last leaf that starts at `key` or before it, or else the first.
[[nodiscard]] std::uint32_t leaf_for(const Segment& segment, const Summary& summary,
                                     const Key& key);

} // namespace store
