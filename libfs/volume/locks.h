// Advisory locks on ranges of files. They belong to opens, as Linux's F_OFD_SETLK's do.
#pragma once

#include <protocol/calls.h>

#include <map>

#include "libfs/volume/node.h"

namespace volume {

// A node must stay open while it has locks.
class Locks {
public:
    using Opener = std::uint64_t;

    // Apps must not fill the server's memory with locks. Once the volume has this many ranges, an
    // open can have only a few, which its share of the server pays for.
    static constexpr std::size_t max_ranges = 16384;
    static constexpr std::size_t few_ranges = 4;

    // Says whether `opener` has any lock on the node afterwards.
    [[nodiscard]] Result<bool> set(const Node& node, Opener opener, protocol::LockRange range);
    [[nodiscard]] Result<protocol::LockRange> obstacle(const Node& node, Opener opener,
                                                       protocol::LockRange range) const;
    void drop(const Node& node, Opener opener);

private:
    // By their ends. None overlap, and neighbours of one type are one.
    using Ranges = std::map<Offset, protocol::LockRange>;

    std::map<std::pair<const Node*, Opener>, Ranges> held_;
    std::size_t count_ = 0; // of all ranges
};

} // namespace volume
