// What the survey found out about who owns each cluster. No byte of a file is read, and nothing is
// changed, before it has run.
#pragma once

#include <set>

#include "servers/fat/layout/geometry.h"

namespace fat {

struct Ownership {
    bool surveyed = false;
    bool sound = false;    // all could be read, and there is no damage
    bool littered = false; // see Findings::litter
    bool has_lost = false; // clusters that were not ours to free; known from the first change on

    // By cluster number. `claimed` is dropped at the first change, and `shared` is empty unless
    // some cluster has two owners.
    std::vector<bool> claimed;
    std::vector<bool> shared;
    std::set<Offset> rescued;     // entries that are hidden but own clusters, and so are shown
    std::set<Cluster> refused;    // "directories" that are part of something else
    std::vector<Cluster> next_up; // free clusters that chains run into

    [[nodiscard]] bool claims(Cluster cluster) const {
        return std::to_underlying(cluster) < claimed.size() && claimed[std::to_underlying(cluster)];
    }

    // Whether the first `count` clusters of a chain were found to have a single owner.
    [[nodiscard]] bool vouches_for(const Chain& chain, std::int64_t count) const {
        bool sole = true;
        if (!sound) {
            chain.for_each_cluster([&](Cluster cluster) {
                const bool twice = !shared.empty() && shared[std::to_underlying(cluster)];
                sole = sole && (count-- <= 0 || (claims(cluster) && !twice));
            });
        }
        return sole;
    }
};

} // namespace fat
