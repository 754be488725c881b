// What the tables hold beside the chains of files and directories, and whose work that can be.
#pragma once

#include "servers/fat/store.h"

namespace fat {

struct Strays {
    bool any = false; // a cluster is taken, but no entry claims it
    // Some chain is unlike those that a cut of this server leaves (write_back.h). It may be a
    // recording that a camera never got to name.
    bool foreign = false;
    std::vector<Cluster> next_up; // free clusters that a chain runs into
};

// These read the whole table, and need a survey that found the volume sound.
[[nodiscard]] Result<Strays> find_strays(Store& store);

// Calls `visit(cluster, value)` for each cluster that is taken, is not bad, and has no owner.
template <typename Visit>
[[nodiscard]] Result<void> for_each_lost(Store& store, Visit visit) {
    for (Cluster cluster = Cluster::first; store.geometry.holds(cluster); cluster = cluster + 1) {
        if (store.ownership.claims(cluster)) {
            continue;
        }
        cluster = TRY(store.table.next_taken(cluster));
        if (cluster == Cluster::none) {
            break;
        }
        const Cluster value = TRY(store.table.next(cluster));
        if (!store.ownership.claims(cluster) && !store.table.is_bad(value)) {
            TRY(visit(cluster, value));
        }
    }
    return {};
}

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

enum class Copies : std::uint8_t { equal, as_after_a_cut, foreign };

// `loose_ends` are those of the survey.
[[nodiscard]] Result<Copies> compare_copies(Store& store, std::span<const Cluster> loose_ends);

} // namespace fat
