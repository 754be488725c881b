// Reads all of a volume's directories and chains, to prove that no read gives, and no change harms,
// another file's bytes. It writes nothing. On a dirty volume it collects the leftovers that
// write_back.h lists, whoever left them. All else that is wrong is damage.
//
// It keeps sets of clusters, and the directories that are yet to be read.
#pragma once

#include "servers/exfat/directories/scanner.h"
#include "servers/exfat/store.h"

namespace exfat {

// Fit to act on only if the volume is sound. Slots go by their offset on the device.
struct Leftovers {
    struct Marked {
        Offset position;
        Slot unmarked; // the primary, as it would be without its MoveMark
    };

    std::vector<Cluster> loose_ends; // the last of its entry, but without the end mark
    std::vector<Offset> strays;
    std::vector<Marked> marked;   // without `old_name`
    std::vector<Offset> old_name; // the slots of an entry that also has its new ones
};

// Fills Store::ownership, and reports damage to the volume's Health.
Leftovers survey(Store& store, Ownership::Depth depth = Ownership::Depth::all);

// As much as a reader needs. A directory's cluster is large and mostly empty, and what lies behind
// its end mark can own only clusters that would otherwise be lost.
void survey_for_reading(Store& store);

[[nodiscard]] std::unexpected<Error> report_broken(Store& store, std::string_view directory,
                                                   const Found& found);
[[nodiscard]] std::unexpected<Error> report_cut_short(Store& store, std::string_view directory);

// Calls `visit(cluster)` for each that is taken, has no owner and is not bad, until it returns
// false. This needs a survey that found the volume sound.
template <typename Visit>
[[nodiscard]] Result<void> for_each_lost(Store& store, Visit visit) {
    const Cluster end = store.geometry.end();
    for (Run gap{Cluster::first, 0}; gap.end() != end;) {
        gap = store.ownership.claimed.next_run(gap.end(), end, false);
        for (Cluster cluster = store.bitmap.taken().next(gap.first, gap.end(), true);
             cluster != gap.end();
             cluster = store.bitmap.taken().next(cluster + 1, gap.end(), true)) {
            if (TRY(store.table.next(cluster)) != bad_cluster && !visit(cluster)) {
                return {};
            }
        }
    }
    return {};
}

// It stops counting beyond `most`.
[[nodiscard]] Result<std::uint64_t> count_lost(Store& store, std::uint64_t most);

} // namespace exfat
