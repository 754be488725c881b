// Each step takes leftovers away and makes no new kind, and the volume stays marked dirty until
// the last is durable. So a repair that is cut short is simply done again.
#include "servers/fat/recovery/repair.h"

#include "servers/fat/directories/tree.h"
#include "servers/fat/layout/rename_mark.h"
#include "servers/fat/recovery/strays.h"
#include "servers/fat/recovery/survey.h"

namespace fat {
namespace {

template <typename Mend>
Result<void> mend_directory(Store& store, Cluster first, Mend mend) {
    const std::unique_ptr<Node> node =
        make_directory_node(store, first, "a directory under repair");
    node->chain = TRY(chain_of_directory(store, first, node->name()));
    Directory directory(store, *node);
    TRY(directory.load());
    TRY(mend(directory));
    // This bounds what waits in memory.
    return store.write_back.begin_change();
}

// A mark is what tells of a wrong "..", so it goes last.
Result<void> finish_renames(Store& store, const Leftovers& leftovers) {
    const Geometry& geometry = store.geometry;
    if (leftovers.old_name) {
        TRY(mend_directory(store, leftovers.old_name->directory,
                           [](Directory& directory) { return directory.erase_old_name(); }));
    }
    for (const Leftovers::Marked& marked : leftovers.marked) {
        if (is_directory(marked.entry)) {
            const bool in_root = marked.directory == geometry.root_cluster;
            TRY(mend_directory(store, geometry.cluster_of(marked.entry), [&](Directory& moved) {
                return moved.set_parent(in_root ? Cluster::none : marked.directory);
            }));
        }
    }
    TRY(store.write_back.commit());
    store.old_name = 0;
    for (Leftovers::Marked marked : leftovers.marked) {
        marked.entry.accessed_date = marked.entry.modified_date;
        TRY(store.write_back.put_slots(marked.position, bytes_of(marked.entry)));
    }
    return store.write_back.commit();
}

// Gives the number of clusters that were freed.
Result<std::uint32_t> mend_table(Store& store, const Leftovers& leftovers, Copies copies) {
    Table& table = store.table;
    for (const Cluster last : leftovers.loose_ends) {
        TRY(table.end_for_good(last));
    }
    if (copies != Copies::equal) {
        // An entry that is set is written to every copy.
        TRY(for_each_difference(store, [&](Cluster cluster, Cluster /*other*/) -> Result<void> {
            return table.link(cluster, TRY(table.next(cluster)));
        }));
    }
    std::uint32_t freed = 0;
    TRY(for_each_lost(store, [&](Cluster cluster, Cluster /*next*/) {
        ++freed;
        return table.release({cluster, 1});
    }));
    return freed;
}

Result<std::uint32_t> repair(Store& store, Leftovers leftovers, Copies copies) {
    const Signature signature = store.marks.signature();
    TRY(store.write_back.start(signature, WriteBack::Ending::clean));
    store.ownership.littered = signature == Signature::littered;
    std::vector<Cluster>& untidy =
        store.ownership.littered ? leftovers.unfinished : leftovers.littered;
    untidy.erase(std::ranges::unique(untidy).begin(), untidy.end());
    for (const Cluster first : untidy) {
        TRY(mend_directory(store, first,
                           [](Directory& directory) { return directory.sweep_litter(); }));
    }
    TRY(finish_renames(store, leftovers));
    const std::uint32_t freed = TRY(mend_table(store, leftovers, copies));
    store.health.set_unrepaired(false);
    store.ownership.claimed = std::vector<bool>();
    store.ownership.next_up.clear();
    TRY(store.write_back.stop());
    return freed;
}

// Nothing, unless all that is amiss is this server's doing.
Result<std::optional<Copies>> prove_own(Store& store, const Leftovers& leftovers) {
    if (store.marks.signature() == Signature::none || leftovers.foreign) {
        return std::nullopt;
    }
    // Both dirty marks are durable for as long as a cut of ours can leave a stray.
    const Strays strays = TRY(find_strays(store));
    if (strays.foreign || (strays.any && !store.marks.all_dirty())) {
        return std::nullopt;
    }
    const Copies copies = TRY(compare_copies(store, leftovers.loose_ends));
    return copies == Copies::foreign ? std::nullopt : std::optional(copies);
}

// The marks of a rename are proof by themselves, whatever else the volume holds.
Result<void> finish_only_renames(Store& store, const Leftovers& leftovers) {
    TRY(start_changing(store));
    return finish_renames(store, leftovers);
}

} // namespace

void recover(Store& store, Environment& environment, bool read_only) {
    const std::string opening = "the volume was not cleanly unmounted";
    store.health.set_unrepaired(true);
    const Leftovers leftovers = survey(store);
    const std::string renamed = leftovers.old_name ? "; a rename was finished" : "";
    if (leftovers.old_name) {
        store.old_name = leftovers.old_name->position;
    }
    if (!store.ownership.sound) {
        environment.warn(opening + "; it is left as it is, read-only: check it with fsck.fat");
        return;
    }
    const std::optional<Copies> own = prove_own(store, leftovers).value_or(std::nullopt);
    if (own && read_only) {
        environment.note_leftovers(opening + "; the next mount for writing will repair it");
    } else if (own) {
        if (const auto freed = store.health.vital(repair(store, leftovers, *own))) {
            environment.note_leftovers(opening + ", and was repaired; clusters freed: " +
                                       std::to_string(*freed) + renamed);
        }
    } else {
        const bool finished = !read_only && !leftovers.marked.empty() &&
                              store.health.vital(finish_only_renames(store, leftovers));
        environment.note_leftovers(opening + "; whatever was being written to it is kept, for " +
                                   "fsck.fat or --salvage to recover" + (finished ? renamed : ""));
    }
}

// A chain that breaks off gets the cluster that it leads to. That may hold its latest bytes, and
// if a new file took it, the two would be cross-linked.
Result<void> start_changing(Store& store) {
    Ownership& ownership = store.ownership;
    if (!ownership.claimed.empty()) {
        const Strays strays = TRY(find_strays(store));
        ownership.has_lost = strays.any;
        ownership.next_up.insert(ownership.next_up.end(), strays.next_up.begin(),
                                 strays.next_up.end());
        ownership.claimed = std::vector<bool>();
    }
    const bool inherited = store.health.unrepaired();
    const Signature own = ownership.littered ? Signature::littered : Signature::tidy;
    TRY(store.write_back.start(inherited || ownership.has_lost ? Signature::none : own,
                               inherited ? WriteBack::Ending::dirty : WriteBack::Ending::clean));
    for (const Cluster cluster : std::exchange(ownership.next_up, {})) {
        TRY(store.table.end_for_good(cluster));
    }
    return {};
}

} // namespace fat
