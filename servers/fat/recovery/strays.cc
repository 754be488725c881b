#include "servers/fat/recovery/strays.h"

namespace fat {

Result<Strays> find_strays(Store& store) {
    Table& table = store.table;
    Strays strays;
    TRY(for_each_lost(store, [&](Cluster cluster, Cluster next) -> Result<void> {
        bool own = table.is_own_end(next);
        if (store.geometry.holds(next) && !store.ownership.claims(next)) {
            const bool breaks_off = TRY(table.next(next)) == Cluster::none;
            if (breaks_off) {
                strays.next_up.push_back(next);
            }
            own = !breaks_off || !table.in_one_atom(cluster, next);
        }
        strays.any = true;
        strays.foreign = strays.foreign || !(own || table.straddles(cluster));
        return {};
    }));
    return strays;
}

// The copies agree at every barrier, and between two, a chain in use changes only at its end.
Result<Copies> compare_copies(Store& store, std::span<const Cluster> loose_ends) {
    Table& table = store.table;
    Copies copies = Copies::equal;
    TRY(for_each_difference(store, [&](Cluster cluster, Cluster other) -> Result<void> {
        const bool own = store.ownership.claims(cluster)
                             ? table.is_end(other) || table.is_end(TRY(table.next(cluster))) ||
                                   std::ranges::binary_search(loose_ends, cluster)
                             : !table.is_end(other) || table.is_own_end(other);
        copies = std::max(copies, own || table.straddles(cluster) ? Copies::as_after_a_cut
                                                                  : Copies::foreign);
        return {};
    }));
    return copies;
}

} // namespace fat
