// Where things are on a volume, as its boot region says.
#pragma once

#include <string>

#include "servers/exfat/layout/on_disk.h"

namespace exfat {

struct Geometry : Heap {
    enum class Source : std::uint8_t { main, backup, unchecked }; // which boot region

    std::uint32_t sector_size = 0;
    std::uint32_t whole_clusters = 0; // the first so many lie on the device, which may end early
    Offset table_offset = 0;          // of the active one
    bool is_texfat = false;           // it has two tables, and two bitmaps
    bool second_is_active = false;
    bool is_dirty = false; // at the mount
    Source source = Source::main;
    Cluster root = Cluster::none;

    [[nodiscard]] Cluster end() const { return Cluster::first + clusters; }
    [[nodiscard]] Offset bitmap_size() const { return (Offset{clusters} + 7) / 8; }
    [[nodiscard]] Offset bytes_in(const Chain& chain) const {
        return Offset{chain.clusters()} * cluster_size;
    }
    // Unlike clusters_for, this takes any size.
    [[nodiscard]] std::uint64_t clusters_needed(Offset size) const {
        return size / cluster_size + (size % cluster_size != 0 ? 1 : 0);
    }
};

[[nodiscard]] inline bool is_active_bitmap(const Slot& slot, const Geometry& geometry) {
    return slot.type == type_bitmap && (slot.detail & 1) == (geometry.second_is_active ? 1 : 0) &&
           slot.size >= geometry.bitmap_size();
}

// Of all but the last sector of a boot region.
[[nodiscard]] std::uint32_t boot_checksum(ConstBytes sectors);

// The error is a sentence for the user, which says what the device holds if it is not exFAT. Only
// `salvage` takes the backup boot region, or one whose checksum is wrong.
[[nodiscard]] std::expected<Geometry, std::string> read_geometry(Device& device, bool salvage);

} // namespace exfat
