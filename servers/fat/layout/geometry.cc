#include "servers/fat/layout/geometry.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <optional>
#include <vector>

#include "libfs/block/foreign.h"

namespace fat {
namespace {

using Refusal = std::unexpected<std::string>;

template <typename T>
T load(ConstBytes bytes, std::size_t offset) {
    T value;
    std::memcpy(&value, &bytes[offset], sizeof value);
    return value;
}

// Names the first field that no FAT volume could have. The jump and the 55 AA signature are not
// among them, since cameras and synthesisers leave them out.
std::string impossible_field(const BootParameters& boot) {
    const unsigned sector_size = boot.sector_size;
    if (!std::has_single_bit(sector_size) || sector_size < 512 || sector_size > 4096) {
        return std::to_string(sector_size) + " bytes a sector";
    }
    if (!std::has_single_bit(boot.cluster_sectors)) {
        return std::to_string(boot.cluster_sectors) + " sectors a cluster";
    }
    if (boot.reserved_sectors == 0) {
        return "no reserved sector";
    }
    if (boot.tables == 0) {
        return "no allocation table";
    }
    if (boot.media != 0xf0 && boot.media < 0xf8) {
        return "the media type " + std::to_string(boot.media);
    }
    return {};
}

Refusal impossible(const std::string& what) {
    return Refusal("the FAT boot sector is damaged: it gives " + what);
}

Refusal cut_short(Offset size, const std::string& needed) {
    return Refusal("the volume is cut short: it has " + std::to_string(size) + " bytes, but " +
                   needed);
}

std::expected<void, std::string> apply_fat32(const BootParameters& boot,
                                             const BootParameters32& more, Geometry& geometry) {
    if (more.version != 0) {
        return Refusal("FAT32 version " + std::to_string(more.version) + " is not supported");
    }
    if ((more.flags & BootParameters32::flag_no_mirroring) != 0) {
        const unsigned active = more.flags & BootParameters32::active_table_mask;
        if (active >= boot.tables) {
            return impossible("an active table that does not exist");
        }
        geometry.table_offset += active * geometry.table_size;
        geometry.table_copies = 1;
    }
    geometry.root_slots = 0;
    geometry.root_cluster = Cluster{more.root_cluster};
    if (!geometry.holds(geometry.root_cluster)) {
        return impossible("a root directory outside the volume");
    }
    if (more.info_sector < boot.reserved_sectors) {
        geometry.info_offset = Offset{more.info_sector} * boot.sector_size;
    }
    return {};
}

std::expected<Geometry, std::string> lay_out(ConstBytes head, Offset device_size) {
    const auto boot = load<BootParameters>(head, 0);
    const auto more = load<BootParameters32>(head, sizeof boot);
    // The layout tells FAT32, not the cluster count: mkfs.fat makes FAT32 with few clusters.
    const bool fat32 = boot.table_sectors_16 == 0;
    const Offset sector = boot.sector_size;
    const Offset size = sector * (boot.sectors_16 != 0 ? boot.sectors_16 : boot.sectors_32);

    Geometry geometry;
    geometry.media = boot.media;
    geometry.size = size;
    geometry.cluster_size = std::uint32_t{boot.sector_size} * boot.cluster_sectors;
    geometry.table_offset = sector * boot.reserved_sectors;
    geometry.table_size = sector * (fat32 ? more.table_sectors : boot.table_sectors_16);
    geometry.table_copies = boot.tables;
    geometry.root_offset = geometry.table_offset + geometry.table_size * boot.tables;
    geometry.root_slots = boot.root_slots;
    geometry.data_offset =
        geometry.root_offset + (Offset{boot.root_slots} * slot_size + sector - 1) / sector * sector;
    if (geometry.table_size == 0) {
        return impossible("an empty allocation table");
    }
    if (!fat32 && boot.root_slots == 0) {
        return impossible("no root directory");
    }
    if (size < geometry.data_offset + geometry.cluster_size) {
        return impossible("no room for data");
    }

    const Offset clusters = (size - geometry.data_offset) / geometry.cluster_size;
    if (clusters > (fat32 ? max_fat32_clusters : max_fat16_clusters)) {
        return impossible("more clusters than its table can number");
    }
    const Type narrow = clusters <= max_fat12_clusters ? Type::fat12 : Type::fat16;
    geometry.type = fat32 ? Type::fat32 : narrow;
    // Some formatters make the table a little too short. The clusters beyond it go unused.
    const Offset entries = geometry.table_size * 8 / std::to_underlying(geometry.type);
    geometry.clusters = static_cast<std::uint32_t>(std::min(clusters, entries - 2));
    if (fat32) {
        TRY(apply_fat32(boot, more, geometry));
    }
    if (device_size < geometry.root_offset) {
        return cut_short(device_size,
                         "its allocation tables end at " + std::to_string(geometry.root_offset));
    }
    geometry.whole_clusters = static_cast<std::uint32_t>(std::min<Offset>(
        geometry.clusters,
        (device_size - std::min(device_size, geometry.data_offset)) / geometry.cluster_size));

    const std::size_t extension = sizeof boot + (fat32 ? sizeof more : 0);
    const std::uint8_t signature = load<BootExtension>(head, extension).signature;
    if (signature == BootExtension::short_signature || signature == BootExtension::full_signature) {
        geometry.state_offset = extension + offsetof(BootExtension, state);
    }
    if (signature == BootExtension::full_signature) {
        geometry.label = load<BootExtension>(head, extension).label;
    }
    return geometry;
}

// DOS 1 wrote no parameters. Its four layouts go by the first byte of both tables.
std::optional<BootParameters> parameters_of_dos_1(Device& device) {
    for (const std::uint8_t media : {0xfc, 0xfd, 0xfe, 0xff}) {
        const bool two_sides = media % 2 != 0;
        const bool nine_sectors = media < 0xfe;
        BootParameters boot{};
        boot.sector_size = atom_size;
        boot.cluster_sectors = two_sides ? 2 : 1;
        boot.reserved_sectors = 1;
        boot.tables = 2;
        boot.root_slots = two_sides ? 112 : 64;
        boot.sectors_16 = 40 * (two_sides ? 2 : 1) * (nine_sectors ? 9 : 8);
        boot.table_sectors_16 = nine_sectors ? 2 : 1;
        const auto table_starts_at = [&](Offset sector) {
            std::array<std::uint8_t, 3> start{};
            return (sector + 1) * atom_size <= device.size() &&
                   device.read(sector * atom_size, bytes_of(start)) &&
                   start == std::array<std::uint8_t, 3>{media, 0xff, 0xff};
        };
        // A larger disk has lost its boot sector, and has some other layout.
        if (device.size() <= Offset{boot.sectors_16} * atom_size && table_starts_at(1) &&
            table_starts_at(1 + boot.table_sectors_16)) {
            return boot;
        }
    }
    return std::nullopt;
}

std::expected<Geometry, std::string> read_first_sector(Device& device) {
    std::vector<std::byte> head(std::min<Offset>(device.size(), atom_size));
    if (!device.read(0, head)) {
        return Refusal("the volume's first sector can't be read");
    }
    std::string flaw;
    if (head.size() == atom_size) {
        flaw = impossible_field(load<BootParameters>(head, 0));
        if (flaw.empty()) {
            auto geometry = lay_out(head, device.size());
            // Partitioning a device leaves the start of its old boot sector in place.
            if (geometry || !block::has_partition_table(head)) {
                return geometry;
            }
        }
    }
    if (const std::string_view kind = block::identify_foreign(device); !kind.empty()) {
        return Refusal("not a FAT volume: it is " + std::string(kind));
    }
    if (const std::optional<BootParameters> boot = parameters_of_dos_1(device)) {
        std::ranges::fill(head, std::byte{});
        std::ranges::copy(bytes_of(*boot), head.begin());
        return lay_out(head, device.size());
    }
    if (head.size() < atom_size) {
        return cut_short(device.size(), "a boot sector alone takes 512");
    }
    return Refusal("not a FAT volume, or a damaged one: its boot sector gives " + flaw);
}

} // namespace

std::expected<Geometry, std::string> read_geometry(Device& device) {
    auto geometry = read_first_sector(device);
    if (!geometry && read_backup_geometry(device)) {
        geometry.error() += "; --salvage opens it by the backup of a FAT32 boot sector";
    }
    return geometry;
}

std::optional<Geometry> read_backup_geometry(Device& device) {
    for (Offset sector_size = atom_size; sector_size <= 4096; sector_size *= 2) {
        std::array<std::byte, atom_size> head{};
        const Offset place = sector_size * BootParameters32::usual_backup_sector;
        if (place + atom_size > device.size() || !device.read(place, head)) {
            continue;
        }
        const auto boot = load<BootParameters>(head, 0);
        if (boot.sector_size == sector_size && boot.table_sectors_16 == 0 &&
            impossible_field(boot).empty()) {
            if (const auto geometry = lay_out(head, device.size())) {
                return *geometry;
            }
        }
    }
    return std::nullopt;
}

} // namespace fat
