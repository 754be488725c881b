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

    // Says whether `opener` has any lock on the node afterwards.
    [[nodiscard]] Result<bool> set(const Node& node, Opener opener, protocol::LockRange range);
    [[nodiscard]] Result<protocol::LockRange> obstacle(const Node& node, Opener opener,
                                                       protocol::LockRange range) const;
    void drop(const Node& node, Opener opener) { held_.erase({&node, opener}); }

private:
    // By their ends. None overlap, and neighbours of one type are one.
    using Ranges = std::map<Offset, protocol::LockRange>;

    std::map<std::pair<const Node*, Opener>, Ranges> held_;
};

} // namespace volume
