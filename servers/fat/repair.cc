// Each step takes leftovers away and makes no new kind, and the volume stays marked dirty until
// the last is durable. So a repair that is cut short is simply done again.
#include "servers/fat/repair.h"

#include "servers/fat/rename_mark.h"
#include "servers/fat/survey.h"

namespace fat {
namespace {

Result<void> sweep(Store& store, Cluster first) {
    LoneDirectory directory(store, first, "a directory under repair");
    TRY(directory.load());
    TRY(directory->sweep_litter());
    // This bounds what waits in memory.
    return store.write_back.begin_change();
}

// A mark is what excuses a wrong "..", so it goes last.
Result<void> finish_renames(Store& store, const Leftovers& leftovers) {
    const Geometry& geometry = store.geometry;
    if (leftovers.old_name) {
        TRY(sweep(store, leftovers.old_name->directory));
    }
    for (const Leftovers::Marked& marked : leftovers.marked) {
        if ((marked.entry.attributes & attribute_directory) != 0) {
            const bool in_root = marked.directory == geometry.root_cluster;
            TRY(set_parent(store, geometry.cluster_of(marked.entry),
                           in_root ? Cluster::none : marked.directory));
        }
    }
    TRY(store.write_back.commit());
    for (Leftovers::Marked marked : leftovers.marked) {
        marked.entry.accessed_date = marked.entry.modified_date;
        TRY(store.write_back.put_slots(marked.position, bytes_of(marked.entry)));
    }
    return store.write_back.commit();
}

// Gives the number of clusters that were freed.
Result<std::uint32_t> mend_table(Store& store, const Leftovers& leftovers) {
    Table& table = store.table;
    for (const Cluster last : leftovers.loose_ends) {
        TRY(table.end_chain(last));
    }
    if (leftovers.copies_differ) {
        // An entry that is set is written to every copy.
        TRY(for_each_difference(store, [&](Cluster cluster, Cluster /*other*/) -> Result<void> {
            return table.link(cluster, TRY(table.next(cluster)));
        }));
    }
    std::uint32_t freed = 0;
    for (Cluster cluster = Cluster::first; store.geometry.holds(cluster); cluster = cluster + 1) {
        if (leftovers.claimed[std::to_underlying(cluster)]) {
            continue;
        }
        cluster = TRY(table.next_taken(cluster));
        if (cluster == Cluster::none) {
            break;
        }
        if (!leftovers.claimed[std::to_underlying(cluster)] &&
            !table.is_bad(TRY(table.next(cluster)))) {
            TRY(table.release({cluster, 1}));
            ++freed;
        }
    }
    return freed;
}

Result<std::uint32_t> repair(Store& store, const Leftovers& leftovers) {
    TRY(store.write_back.begin_change());
    for (const Cluster directory : leftovers.littered) {
        TRY(sweep(store, directory));
    }
    TRY(finish_renames(store, leftovers));
    const std::uint32_t freed = TRY(mend_table(store, leftovers));
    store.health.set_unrepaired(false);
    store.old_name = 0;
    TRY(store.write_back.stop());
    return freed;
}

} // namespace

void recover(Store& store, Environment& environment, bool read_only) {
    const std::string opening = "the volume was not cleanly unmounted";
    store.health.set_unrepaired(true);
    const Leftovers leftovers = survey(store);
    if (leftovers.old_name) {
        store.old_name = leftovers.old_name->position;
    }
    if (!leftovers.repairable) {
        environment.warn(opening + (store.health.damaged() ? "" : " and can't be read in full") +
                         "; it is left as it is, read-only: check it with fsck.fat");
    } else if (read_only) {
        environment.note_leftovers(opening + "; the next mount for writing will repair it");
    } else if (const Result<std::uint32_t> freed = store.health.vital(repair(store, leftovers))) {
        environment.note_leftovers(opening +
                                   ", and was repaired; clusters freed: " + std::to_string(*freed) +
                                   (leftovers.old_name ? "; a rename was finished" : ""));
    }
}

} // namespace fat
