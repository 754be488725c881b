#include "libfs/block/staged_sectors.h"

#include <algorithm>
#include <vector>

namespace block {

fs::Result<StagedSectors::Sector*> StagedSectors::stage(fs::Offset position) {
    const fs::Offset start = position - position % atom_size;
    const auto [place, is_new] = sectors_.try_emplace(start);
    Sector& sector = place->second;
    if (is_new) {
        observer_.note_unsynced();
        TRY(health_.vital(device_.read(start, sector.image[first])));
        sector.image[second] = sector.image[first];
    }
    return &sector;
}

bool StagedSectors::is_due(Step step) const {
    return std::ranges::any_of(sectors_, [&](const auto& each) { return each.second.due[step]; });
}

fs::Result<void> StagedSectors::write(Step step) {
    constexpr std::size_t max_merged = 65536;
    std::vector<std::byte> merged;
    fs::Offset start = 0;
    for (const auto& [position, sector] : sectors_) {
        if (!sector.due[step]) {
            continue;
        }
        if (!merged.empty() && (position != start + merged.size() || merged.size() == max_merged)) {
            TRY(device_.write(start, merged));
            merged.clear();
        }
        start = position - merged.size();
        merged.insert(merged.end(), sector.image[step].begin(), sector.image[step].end());
    }
    return merged.empty() ? fs::Result<void>() : device_.write(start, merged);
}

} // namespace block
