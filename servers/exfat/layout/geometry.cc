#include "servers/exfat/layout/geometry.h"

#include <cstddef>
#include <cstring>

#include "libfs/block/foreign.h"

namespace exfat {
namespace {

constexpr unsigned min_sector_shift = 9;
constexpr unsigned max_sector_shift = 12;
// Nodes are numbered by their places (directory.h).
constexpr Offset max_heap_end = Offset{96} << 40;

using Parsed = std::expected<Geometry, std::string>;

struct Region {
    Parsed geometry;
    bool is_named = false;
    bool adds_up = false;
};

Parsed parse(const BootSector& boot, Offset device_size) {
    const auto impossible = [](const std::string& field) {
        return std::unexpected("its boot sector has an impossible " + field);
    };
    if (boot.sector_shift < min_sector_shift || boot.sector_shift > max_sector_shift) {
        return impossible("sector size");
    }
    if (boot.sector_shift + boot.cluster_shift > std::countr_zero(max_cluster_size)) {
        return impossible("cluster size");
    }
    if (boot.revision >> 8 != 1) {
        return std::unexpected("it is of revision " + std::to_string(boot.revision >> 8) +
                               ", and only revision 1 is known");
    }
    if (boot.tables != 1 && boot.tables != 2) {
        return impossible("number of tables");
    }
    const auto bytes = [&](Offset sectors) { return sectors << boot.sector_shift; };
    Geometry geometry;
    geometry.sector_size = bytes(1);
    geometry.cluster_size = geometry.sector_size << boot.cluster_shift;
    geometry.clusters = boot.clusters;
    geometry.data_offset = bytes(boot.heap_sector);
    geometry.root = boot.root;
    if (boot.clusters > max_clusters ||
        boot.heap_sector + (Offset{boot.clusters} << boot.cluster_shift) > boot.sectors) {
        return impossible("number of clusters");
    }
    if (boot.table_sector < 2 * region_sectors ||
        bytes(boot.table_sectors) < (Offset{boot.clusters} + 2) * sizeof(Cluster) ||
        boot.table_sector + Offset{boot.table_sectors} * boot.tables > boot.heap_sector) {
        return impossible("place for the table");
    }
    if (!geometry.holds(boot.root)) {
        return impossible("root cluster");
    }
    if (geometry.offset_of(geometry.end()) > max_heap_end) {
        return std::unexpected("it is larger than 96 TiB");
    }
    if (geometry.data_offset >= device_size) {
        return std::unexpected("the image is cut short before its first cluster");
    }
    geometry.whole_clusters = std::min<Offset>(boot.clusters, (device_size - geometry.data_offset) /
                                                                  geometry.cluster_size);
    geometry.is_dirty = (boot.flags & BootSector::dirty) != 0;
    geometry.is_texfat = boot.tables == 2;
    geometry.second_is_active =
        geometry.is_texfat && (boot.flags & BootSector::second_table_active) != 0;
    geometry.table_offset =
        bytes(boot.table_sector) + (geometry.second_is_active ? bytes(boot.table_sectors) : 0);
    return geometry;
}

bool read_whole(Device& device, Offset offset, Bytes bytes) {
    return offset + bytes.size() <= device.size() && device.read(offset, bytes);
}

Region read_region(Device& device, Offset offset) {
    BootSector boot{};
    if (!read_whole(device, offset, bytes_of(boot)) || boot.name != BootSector::own_name) {
        return {std::unexpected("its first sector is no boot sector")};
    }
    Region region{parse(boot, device.size()), true};
    if (region.geometry) {
        std::vector<std::byte> bytes(region_sectors * region.geometry->sector_size);
        const std::size_t last = bytes.size() - region.geometry->sector_size;
        if (read_whole(device, offset, bytes)) {
            const std::uint32_t sum = boot_checksum(std::span(bytes).first(last));
            region.adds_up = std::memcmp(&bytes[last], &sum, sizeof sum) == 0;
        }
    }
    return region;
}

Region find_backup(Device& device) {
    for (unsigned shift = min_sector_shift; shift <= max_sector_shift; ++shift) {
        Region backup = read_region(device, region_sectors << shift);
        if (backup.geometry && backup.geometry->sector_size == 1U << shift) {
            backup.geometry->source = Geometry::Source::backup;
            return backup;
        }
    }
    return {std::unexpected("")};
}

} // namespace

std::uint32_t boot_checksum(ConstBytes sectors) {
    constexpr std::size_t behind_flags = offsetof(BootSector, sector_shift);
    constexpr std::size_t percent = offsetof(BootSector, percent_in_use);
    std::uint32_t sum = add_up(0U, sectors.first(offsetof(BootSector, flags)));
    sum = add_up(sum, sectors.subspan(behind_flags, percent - behind_flags));
    return add_up(sum, sectors.subspan(percent + 1));
}

std::expected<Geometry, std::string> read_geometry(Device& device, bool salvage) {
    const Region main = read_region(device, 0);
    if (main.adds_up) {
        return main.geometry;
    }
    const Region backup = find_backup(device);
    // Making another kind of volume overwrites the first sector, and may leave the backup.
    if (!main.is_named && !(salvage && backup.geometry)) {
        const block::Foreign* other = block::find_foreign(device);
        if (other != nullptr || !backup.geometry) {
            const std::string what(block::identify_foreign(device));
            return std::unexpected("not an exFAT volume" + (what.empty() ? "" : ": it is " + what));
        }
    }
    if (salvage && (main.geometry || backup.geometry)) {
        Geometry chosen = backup.adds_up || !main.geometry ? *backup.geometry : *main.geometry;
        chosen.source = backup.adds_up ? chosen.source : Geometry::Source::unchecked;
        return chosen;
    }
    const bool can_salvage = main.geometry || backup.geometry;
    return std::unexpected(
        "the exFAT volume can't be opened: " +
        (main.geometry ? "its boot region has a wrong checksum" : main.geometry.error()) +
        (backup.geometry ? ", but it has a backup" : "") +
        (can_salvage ? "; --salvage reads it" : ""));
}

} // namespace exfat
