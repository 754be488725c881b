#include "libfs/volume/locks.h"

#include <bitset>

namespace volume {

using protocol::LockRange;

template <typename Visit>
bool Locks::find_in_way(const Wait& wanted, Visit visit) const {
    for (auto at = held_.lower_bound({wanted.node, 0});
         at != held_.end() && at->first.first == wanted.node; ++at) {
        const Held& other = at->second;
        const LockRange* range =
            at->first.second != wanted.opener ? other.ranges.obstacle_to(wanted.range) : nullptr;
        if (range != nullptr && visit(Obstacle{*range, other.owner})) {
            return true;
        }
    }
    return false;
}

Result<Locks::Obstacle> Locks::obstacle(const Node& node, Opener opener, LockRange range) const {
    if (range.type > protocol::lock_exclusive || range.start >= range.end) {
        return fail(Error::invalid_argument);
    }
    Obstacle first;
    if (range.type != protocol::lock_none) {
        find_in_way({&node, opener, range, 0}, [&](const Obstacle& found) {
            first = found;
            return true;
        });
    }
    return first;
}

Result<bool> Locks::set(const Node& node, Opener opener, LockRange range, Owner owner) {
    end_wait(opener);
    if (TRY(obstacle(node, opener, range)).range.type != protocol::lock_none) {
        return fail(Error::locked);
    }
    Held& held = held_[{&node, opener}];
    const std::size_t before = held.ranges.size();
    if (!held.ranges.set(range, count_ < max_ranges ? protocol::max_locks : few_ranges)) {
        return fail(Error::no_locks);
    }
    held.owner = owner;
    count_ += held.ranges.size() - before;
    if (held.ranges.empty()) {
        drop(node, opener);
        return false;
    }
    return true;
}

// Goes from each wait to those of the owners in its way, and looks for the waiter among them.
bool Locks::await(const Node& node, Opener opener, LockRange range, Owner waiter) {
    end_wait(opener);
    if (waiter == 0 || waits_.size() == max_waits) {
        return true;
    }
    const Wait own{&node, opener, range, waiter};
    std::bitset<max_waits> reached;
    std::vector<const Wait*> pending{&own};
    const auto closes_circle = [&](const Obstacle& found) {
        for (std::size_t index = 0; index < waits_.size(); ++index) {
            if (waits_[index].waiter == found.owner && !reached[index]) {
                reached[index] = true;
                pending.push_back(&waits_[index]);
            }
        }
        return found.owner == waiter;
    };
    while (!pending.empty()) {
        const Wait& next = *pending.back();
        pending.pop_back();
        if (find_in_way(next, closes_circle)) {
            return false;
        }
    }
    waits_.push_back(own);
    return true;
}

void Locks::end_wait(Opener opener) {
    std::erase_if(waits_, [&](const Wait& wait) { return wait.opener == opener; });
}

void Locks::drop(const Node& node, Opener opener) {
    end_wait(opener);
    if (const auto found = held_.find({&node, opener}); found != held_.end()) {
        count_ -= found->second.ranges.size();
        held_.erase(found);
    }
}

} // namespace volume
