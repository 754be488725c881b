// What the survey found out about who owns each cluster. No byte of a file is read, and nothing is
// changed, before it has run.
#pragma once

#include <set>

#include "servers/exfat/space/cluster_set.h"

namespace exfat {

// Sets go by their offset on the device.
struct Ownership {
    enum class Depth : std::uint8_t { none, to_end_marks, all };

    Depth depth = Depth::none;
    bool sound = false;    // all could be read, and there is no damage
    bool gave_up = false;  // so nothing is known
    bool has_lost = false; // it was clean, and had lost clusters; known at the full depth

    ClusterSet claimed; // dropped at the first change
    ClusterSet shared;
    std::set<Offset> rescued;     // sets behind an end mark that own clusters, and so are shown
    std::set<Cluster> gapped;     // the directories that have those
    std::set<Cluster> littered;   // the directories that have anything there
    std::vector<Offset> phantoms; // sets there that name clusters, but don't own them
    Offset old_name = 0;          // the set that a half-done move left, which is no entry

    // Whether the chain was found to have a single owner.
    [[nodiscard]] bool vouches_for(const Chain& chain) const {
        for (std::size_t index = 0; !sound && index < chain.runs(); ++index) {
            if (gave_up || !claimed.has_all(chain.run(index)) || shared.has_any(chain.run(index))) {
                return false;
            }
        }
        return true;
    }
};

} // namespace exfat
