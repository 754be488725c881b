// The advisory locks of one owner on one file, which replace, split and join each other.
#pragma once

#include <protocol/calls.h>

#include <array>
#include <map>

#include "libfs/common/types.h"

namespace fs {

class LockRanges {
public:
    using Range = protocol::LockRange;

    [[nodiscard]] std::size_t size() const { return by_end_.size(); }
    [[nodiscard]] bool empty() const { return by_end_.empty(); }
    [[nodiscard]] bool lie_within(const Range& range) const {
        return empty() || (by_end_.begin()->second.start >= range.start &&
                           by_end_.rbegin()->first <= range.end);
    }

    // One that keeps another owner from locking `range`; null if none does.
    [[nodiscard]] const Range* obstacle_to(const Range& range) const {
        for (auto each = by_end_.upper_bound(range.start);
             each != by_end_.end() && each->second.start < range.end; ++each) {
            if (range.type == protocol::lock_exclusive ||
                each->second.type == protocol::lock_exclusive) {
                return &each->second;
            }
        }
        return nullptr;
    }

    // False, with nothing changed, if that would make more ranges, and more than `limit`.
    bool set(const Range& range, std::size_t limit = SIZE_MAX) {
        // All that overlap or touch the range make way. What sticks out joins it, or stays by
        // itself.
        const auto first = by_end_.lower_bound(range.start);
        auto last = first;
        std::array<Range, 3> added{};
        std::size_t count = 0;
        Range joined = range;
        for (; last != by_end_.end() && last->second.start <= range.end; ++last) {
            const Range& old = last->second;
            if (old.type == range.type) {
                joined.start = std::min(joined.start, old.start);
                joined.end = std::max(joined.end, old.end);
                continue;
            }
            if (old.start < range.start) {
                added[count++] = {old.type, old.start, range.start};
            }
            if (old.end > range.end) {
                added[count++] = {old.type, range.end, old.end};
            }
        }
        if (range.type != protocol::lock_none) {
            added[count++] = joined;
        }
        if (size() - std::distance(first, last) + count > std::max(size(), limit)) {
            return false;
        }
        by_end_.erase(first, last);
        for (const Range& each : std::span(added).first(count)) {
            by_end_.emplace(each.end, each);
        }
        return true;
    }

private:
    std::map<Offset, Range> by_end_; // None overlap, and neighbours of one type are one.
};

} // namespace fs
