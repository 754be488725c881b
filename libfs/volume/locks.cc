#include "libfs/volume/locks.h"

#include <vector>

namespace volume {

using protocol::LockRange;

Result<LockRange> Locks::obstacle(const Node& node, Opener opener, LockRange range) const {
    if (range.type > protocol::lock_exclusive || range.start >= range.end) {
        return fail(Error::invalid_argument);
    }
    if (range.type == protocol::lock_none) {
        return LockRange{};
    }
    for (auto at = held_.lower_bound({&node, 0}); at != held_.end() && at->first.first == &node;
         ++at) {
        if (at->first.second == opener) {
            continue;
        }
        const Ranges& ranges = at->second;
        for (auto each = ranges.upper_bound(range.start);
             each != ranges.end() && each->second.start < range.end; ++each) {
            if (range.type == protocol::lock_exclusive ||
                each->second.type == protocol::lock_exclusive) {
                return each->second;
            }
        }
    }
    return LockRange{};
}

Result<bool> Locks::set(const Node& node, Opener opener, LockRange range) {
    if (TRY(obstacle(node, opener, range)).type != protocol::lock_none) {
        return fail(Error::locked);
    }
    Ranges& ranges = held_[{&node, opener}];
    // All that overlap or touch the range make way. What sticks out joins it, or stays by itself.
    const auto first = ranges.lower_bound(range.start);
    auto last = first;
    std::vector<LockRange> added;
    LockRange joined = range;
    for (; last != ranges.end() && last->second.start <= range.end; ++last) {
        const LockRange& old = last->second;
        if (old.type == range.type) {
            joined.start = std::min(joined.start, old.start);
            joined.end = std::max(joined.end, old.end);
            continue;
        }
        if (old.start < range.start) {
            added.push_back({old.type, old.start, range.start});
        }
        if (old.end > range.end) {
            added.push_back({old.type, range.end, old.end});
        }
    }
    if (range.type != protocol::lock_none) {
        added.push_back(joined);
    }
    const std::size_t wanted = ranges.size() - std::distance(first, last) + added.size();
    if (wanted > std::max(ranges.size(), count_ < max_ranges ? protocol::max_locks : few_ranges)) {
        return fail(Error::no_locks);
    }
    count_ += wanted - ranges.size();
    ranges.erase(first, last);
    for (const LockRange& each : added) {
        ranges.emplace(each.end, each);
    }
    if (ranges.empty()) {
        drop(node, opener);
        return false;
    }
    return true;
}

void Locks::drop(const Node& node, Opener opener) {
    if (const auto found = held_.find({&node, opener}); found != held_.end()) {
        count_ -= found->second.size();
        held_.erase(found);
    }
}

} // namespace volume
