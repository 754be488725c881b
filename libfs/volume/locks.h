// Advisory locks on ranges of files. They belong to opens, as Linux's F_OFD_SETLK's do.
#pragma once

#include <vector>

#include "libfs/common/lock_ranges.h"
#include "libfs/volume/node.h"

namespace volume {

// A node must stay open while it has locks, or is waited for.
class Locks {
public:
    using Opener = std::uint64_t;
    using Owner = std::uint64_t; // the process that an open stands for, as it says itself; or 0

    // Apps must not fill the server's memory with locks. Once the volume has this many ranges, an
    // open can have only a few, which its share of the server pays for.
    static constexpr std::size_t max_ranges = 16384;
    static constexpr std::size_t few_ranges = 4;
    static constexpr std::size_t max_waits = 256; // A deadlock among any further ones is not found.

    struct Obstacle {
        protocol::LockRange range{};
        Owner owner = 0;
    };

    [[nodiscard]] bool empty() const { return count_ == 0; }

    // Says whether `opener` has any lock on the node afterwards.
    [[nodiscard]] Result<bool> set(const Node& node, Opener opener, protocol::LockRange range,
                                   Owner owner = 0);
    [[nodiscard]] Result<Obstacle> obstacle(const Node& node, Opener opener,
                                            protocol::LockRange range) const;
    // Notes that `waiter` waits for a range, in place of what the open waited for. False if that
    // would never end. A `waiter` of 0 waits for nothing.
    [[nodiscard]] bool await(const Node& node, Opener opener, protocol::LockRange range,
                             Owner waiter);
    void drop(const Node& node, Opener opener);

private:
    struct Held {
        fs::LockRanges ranges;
        Owner owner = 0;
    };
    struct Wait {
        const Node* node;
        Opener opener;
        protocol::LockRange range;
        Owner waiter;
    };

    // Calls `visit(obstacle)` for each other open that is in the way, until it returns true.
    template <typename Visit>
    bool find_in_way(const Wait& wanted, Visit visit) const;
    void end_wait(Opener opener);

    std::map<std::pair<const Node*, Opener>, Held> held_;
    std::size_t count_ = 0; // of all ranges
    std::vector<Wait> waits_;
};

} // namespace volume
