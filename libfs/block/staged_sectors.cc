#include "libfs/block/staged_sectors.h"

#include <algorithm>
#include <cstring>
#include <vector>

namespace block {

fs::Result<const StagedSectors::Atom*> StagedSectors::stored(fs::Offset start) {
    for (const Window& window : windows_) {
        if (start - window.extent.offset < window.extent.length) {
            return &window.atoms[(start - window.extent.offset) / atom_size];
        }
    }
    Window& window = windows_[oldest_++ % windows_.size()];
    const fs::Bytes bytes = std::as_writable_bytes(std::span(window.atoms));
    window.extent = {};
    fs::Extent extent{start - start % bytes.size(), bytes.size()};
    // The neighbours may be unreadable, or beyond the device's end.
    if (extent.offset + extent.length > device_.size() || !device_.read(extent.offset, bytes)) {
        extent = {start, atom_size};
        TRY(device_.read(start, window.atoms[0]));
    }
    window.extent = extent;
    return &window.atoms[(start - extent.offset) / atom_size];
}

fs::Result<StagedSectors::Sector*> StagedSectors::prepare(fs::Offset start, Step step) {
    auto place = sectors_.lower_bound(start);
    if (place == sectors_.end() || place->first != start) {
        observer_.note_unsynced();
        place = sectors_.emplace_hint(place, start, *TRY(health_.vital(stored(start))));
    }
    Sector& sector = place->second;
    if (step == first && sector.early == nullptr) {
        sector.early = std::make_unique<Atom>(
            sector.due[second] ? *TRY(health_.vital(stored(start))) : sector.latest);
    }
    recent_start_ = start;
    return recent_ = &sector;
}

bool StagedSectors::is_due(Step step) const {
    return std::ranges::any_of(sectors_, [&](const auto& each) { return each.second.due[step]; });
}

fs::Result<void> StagedSectors::write_now(fs::Offset start, fs::ConstBytes bytes) {
    for (Window& window : windows_) {
        const fs::Offset from = std::max(start, window.extent.offset);
        const fs::Offset to =
            std::min(start + bytes.size(), window.extent.offset + window.extent.length);
        if (from < to) {
            std::memcpy(&window.atoms[(from - window.extent.offset) / atom_size],
                        &bytes[from - start], to - from);
        }
    }
    return device_.write(start, bytes);
}

fs::Result<void> StagedSectors::write(Step step) {
    constexpr std::size_t max_merged = 65536;
    std::vector<std::byte> merged;
    for (auto each = sectors_.begin(); each != sectors_.end();) {
        const auto& [position, sector] = *each++;
        if (!sector.due[step]) {
            continue;
        }
        const bool goes_on = each != sectors_.end() && each->first == position + atom_size &&
                             each->second.due[step] && merged.size() + atom_size < max_merged;
        fs::ConstBytes bytes = step == first ? *sector.early : sector.latest;
        if (goes_on || !merged.empty()) {
            merged.insert(merged.end(), bytes.begin(), bytes.end());
            bytes = merged;
        }
        if (!goes_on) {
            TRY(write_now(position + atom_size - bytes.size(), bytes));
            merged.clear();
        }
    }
    return {};
}

} // namespace block
