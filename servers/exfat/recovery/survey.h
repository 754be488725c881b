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

// Calls `visit(run)` for the clusters that are taken, but not `claimed`, until it returns false.
template <typename Visit>
void for_each_unclaimed(const Geometry& geometry, const ClusterSet& taken,
                        const ClusterSet& claimed, Visit visit) {
    for (Run gap{Cluster::first, 0}; gap.end() != geometry.end();) {
        gap = claimed.next_run(gap.end(), geometry.end(), false);
        for (Run run{gap.first, 0}; run.end() != gap.end();) {
            run = taken.next_run(run.end(), gap.end(), true);
            if (run.count != 0 && !visit(run)) {
                return;
            }
        }
    }
}

} // namespace exfat
