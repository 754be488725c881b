// Which clusters are taken. The bitmap is read whole at first need, and its changes wait in memory
// until WriteBack asks for them.
#pragma once

#include <set>

#include "servers/exfat/layout/geometry.h"
#include "servers/exfat/space/cluster_set.h"

namespace exfat {

class Bitmap {
public:
    Bitmap(Device& device, const Geometry& geometry) : device_(device), geometry_(geometry) {}

    [[nodiscard]] bool is_loaded() const { return !chain_.empty(); }
    // `chain` has a bit for each cluster. Gives no_memory if it needs more than `memory` bytes.
    [[nodiscard]] Result<void> load(Chain chain, std::size_t memory);

    [[nodiscard]] const ClusterSet& taken() const { return taken_; }
    // Neither counts clusters beyond the end of the device.
    [[nodiscard]] std::uint32_t free() const { return free_; }
    [[nodiscard]] std::uint32_t usable_in(Run run) const {
        const std::uint64_t whole = geometry_.whole_clusters;
        return std::min<Offset>(run.count, whole - std::min(whole, index_of(run.first)));
    }

    // Takes up to `wanted` neighbours, right behind `after` if it can. Some cluster must be free.
    [[nodiscard]] Run take(Cluster after, std::uint32_t wanted);
    void give_back(Run run);
    // Has the next search start there, so that what was taken and given back leaves no gap.
    void search_from(Cluster cluster) { cursor_ = std::min(cursor_, cluster); }

    [[nodiscard]] bool has_changes() const { return !changed_atoms_.empty(); }
    // Without a flush.
    [[nodiscard]] Result<void> write_changes();

private:
    void note_change(Run run);

    Device& device_;
    const Geometry& geometry_;
    Chain chain_;
    ClusterSet taken_;
    std::set<std::uint32_t> changed_atoms_;
    std::uint32_t free_ = 0;
    Cluster cursor_ = Cluster::first;
};

} // namespace exfat
