// Reads all of a volume's directories and chains, to prove that no read gives, and no change harms,
// another file's bytes. It writes nothing. On a dirty volume it allows for the leftovers that
// write_back.h lists, whoever left them. All else that is wrong is damage.
//
// It keeps two bits for each cluster, one directory at a time, and the directories yet to be read.
#pragma once

#include <optional>

#include "servers/fat/store.h"

namespace fat {

// Fit to act on only if the volume is sound.
struct Leftovers {
    // An entry with a rename mark. Directories go by their first cluster; a fixed root has none.
    struct Marked {
        Offset position;
        ShortSlot entry;
        Cluster directory;
    };

    std::vector<Cluster>
        loose_ends;                // the last of its chain, but without the usual end mark; sorted
    std::vector<Cluster> littered; // directories
    std::vector<Cluster> unfinished; // directories with new entries behind their end
    std::vector<Marked> marked;      // without `old_name`
    std::optional<Marked> old_name;  // of a file or directory that also has its new one
    bool foreign = false;            // an empty file has a chain that breaks off
};

// Fills Store::ownership. The volume counts as dirty if its Health says "unrepaired", and damage
// is reported there.
Leftovers survey(Store& store);

inline void ensure_surveyed(Store& store) {
    if (!store.ownership.surveyed) [[unlikely]] {
        survey(store);
    }
}

} // namespace fat
