// Reads a volume's directories and chains, and writes nothing. It sorts what is wrong with a dirty
// volume into the leftovers that write_back.h lists, and damage, which is all the rest. A clean
// volume has no leftovers, and is surveyed only to prove that a change can't harm another file.
//
// It keeps a bit for each cluster, one directory at a time, and the directories yet to be read.
#pragma once

#include <optional>

#include "servers/fat/directory.h"

namespace fat {

struct Leftovers {
    // An entry with a rename mark. Directories go by their first cluster; a fixed root has none.
    struct Marked {
        Offset position;
        ShortSlot entry;
        Cluster directory;
    };

    std::vector<bool> claimed;       // by cluster number: it holds a directory, or a file's bytes
    std::vector<Cluster> loose_ends; // the last of its chain, but without an end mark; sorted
    std::vector<Cluster> littered;   // directories
    std::vector<Marked> marked;      // without `old_name`
    std::optional<Marked> old_name;  // of a file or directory that also has its new one
    bool copies_differ = false;
    // Nothing else is wrong, and all could be read. If not, the rest is not fit to act on.
    bool repairable = true;
};

// The volume counts as dirty if its Health says "unrepaired", and damage is reported there.
[[nodiscard]] Leftovers survey(Store& store);

// A directory apart from the Tree.
class LoneDirectory {
public:
    LoneDirectory(Store& store, Cluster first, std::string name);

    [[nodiscard]] Result<void> load();
    Directory* operator->() { return &directory_; }

private:
    Store& store_;
    Node node_;
    Directory directory_;
};

// Calls `visit(cluster, value)` where another copy of the table differs, with that copy's value.
template <typename Visit>
[[nodiscard]] Result<void> for_each_difference(Store& store, Visit visit) {
    Geometry geometry = store.geometry;
    for (std::uint32_t copy = 1; copy < geometry.table_copies; ++copy) {
        geometry.table_offset += geometry.table_size;
        Table other(store.device, geometry, store.health, Cluster::first);
        for (Cluster cluster = TRY(store.table.next_difference(other, Cluster::first));
             cluster != Cluster::none;
             cluster = TRY(store.table.next_difference(other, cluster + 1))) {
            TRY(visit(cluster, TRY(other.next(cluster))));
        }
    }
    return {};
}

} // namespace fat
