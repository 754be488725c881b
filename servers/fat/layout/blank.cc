#include "servers/fat/layout/blank.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "libfs/block/foreign.h"
#include "libfs/block/zeros.h"
#include "servers/fat/layout/geometry.h"
#include "servers/fat/layout/label.h"

namespace fat {
namespace {

using Refusal = std::unexpected<std::string>;

constexpr Offset mebibyte = 1 << 20;
constexpr Offset min_size = 65536;
constexpr std::uint32_t sector_size = 512;
constexpr std::uint32_t page_sectors = 4096 / sector_size;
constexpr Offset max_size = Offset{sector_size} << 32;
constexpr std::uint32_t max_cluster_sectors = 128;
// Drivers disagree on the type of a volume whose cluster count is close to a limit.
constexpr std::uint32_t margin = 16;
constexpr std::uint8_t tables = 2;
constexpr std::uint8_t fixed_media = 0xf8;
constexpr std::uint16_t info_sector = 1;
constexpr std::uint16_t backup_sector = BootParameters32::usual_backup_sector;

// All in sectors, but for the last two.
struct Plan {
    Type type;
    std::uint32_t total;
    std::uint32_t cluster;
    std::uint32_t reserved;
    std::uint32_t table;
    std::uint32_t data_start;
    std::uint32_t root_slots;
    std::uint32_t clusters;
};

Plan plan_with(Type type, std::uint32_t total, std::uint32_t cluster) {
    const std::uint32_t root_slots = type == Type::fat32 ? 0 : 512;
    const Offset table_bits = (Offset{total} / cluster + 2) * std::to_underlying(type);
    const auto table = static_cast<std::uint32_t>(table_bits / 8 / sector_size + 1);
    const std::uint32_t body = tables * table + root_slots * slot_size / sector_size;
    const std::uint32_t least = body + (type == Type::fat32 ? 32 : 1);
    const std::uint32_t alignment = std::max(cluster, page_sectors);
    const std::uint32_t start = (least + alignment - 1) / alignment * alignment;
    return {type,  total, cluster,    start - body,
            table, start, root_slots, (total - std::min(total, start)) / cluster};
}

bool has_too_few(const Plan& plan) {
    const std::uint32_t below = plan.type == Type::fat32 ? max_fat16_clusters : max_fat12_clusters;
    return plan.type != Type::fat12 && plan.clusters <= below + margin;
}

bool has_too_many(const Plan& plan) {
    const std::uint32_t most = plan.type == Type::fat12 ? max_fat12_clusters : max_fat16_clusters;
    return plan.type != Type::fat32 && plan.clusters > most - margin;
}

// In sectors. FAT32 has 4 KiB up to 8 GiB, and twice that for each doubling, up to 32 KiB.
std::uint32_t usual_cluster(Type type, Offset size) {
    if (type != Type::fat32) {
        return size < 2 * mebibyte ? 1 : page_sectors;
    }
    const Offset scale = std::bit_ceil((size - 1) / (8192 * mebibyte) + 1);
    return page_sectors * std::min<std::uint32_t>(scale, 8);
}

// Drivers, and UEFI, tell the type by the count of clusters, so their size must make that fit.
std::expected<Plan, std::string> plan_as(Type type, std::uint32_t total) {
    Plan plan = plan_with(type, total, usual_cluster(type, Offset{total} * sector_size));
    while (has_too_few(plan) && plan.cluster > 1) {
        plan = plan_with(type, total, plan.cluster / 2);
    }
    while (has_too_many(plan) && plan.cluster < max_cluster_sectors) {
        plan = plan_with(type, total, plan.cluster * 2);
    }
    if (has_too_few(plan)) {
        return Refusal(type == Type::fat32 ? "FAT32 takes at least 33 MiB"
                                           : "FAT16 takes at least 2100 KiB");
    }
    if (has_too_many(plan)) {
        return Refusal(type == Type::fat12 ? "FAT12 holds at most 254 MiB"
                                           : "FAT16 holds at most 4094 MiB");
    }
    return plan;
}

std::expected<Plan, std::string> plan_for(Offset size, std::string_view variant) {
    if (size < min_size || size > max_size) {
        return Refusal(size < min_size ? "a volume takes at least 64 KiB"
                                       : "FAT holds at most 2 TiB");
    }
    const auto total = static_cast<std::uint32_t>(std::min(size, max_size - 1) / sector_size);
    for (const Type type : {Type::fat12, Type::fat16, Type::fat32}) {
        if (variant == name_of(type)) {
            return plan_as(type, total);
        }
    }
    if (!variant.empty()) {
        return Refusal("FAT has no variant \"" + std::string(variant) + '"');
    }
    if (size >= 512 * mebibyte) {
        return plan_as(Type::fat32, total);
    }
    for (std::uint32_t cluster = usual_cluster(Type::fat12, size);; cluster *= 2) {
        for (const Type type : {Type::fat12, Type::fat16}) {
            if (const Plan plan = plan_with(type, total, cluster);
                !has_too_few(plan) && !has_too_many(plan)) {
                return plan;
            }
        }
    }
}

std::array<std::byte, sector_size> boot_sector(const Plan& plan, std::uint32_t serial,
                                               const ShortName& label) {
    const bool fat32 = plan.type == Type::fat32;
    const bool small = plan.total <= 0xffff;
    const auto code = static_cast<std::uint8_t>(sizeof(BootParameters) + sizeof(BootExtension) +
                                                (fat32 ? sizeof(BootParameters32) : 0));
    std::array<std::byte, sector_size> sector{};
    std::byte* next = sector.data();
    const auto append = [&next](const auto& part) {
        next = std::ranges::copy(bytes_of(part), next).out;
    };
    append(BootParameters{
        .jump = {0xeb, static_cast<std::uint8_t>(code - 2), 0x90},
        .maker = {'M', 'S', 'W', 'I', 'N', '4', '.', '1'}, // the one that all drivers accept
        .sector_size = sector_size,
        .cluster_sectors = static_cast<std::uint8_t>(plan.cluster),
        .reserved_sectors = static_cast<std::uint16_t>(plan.reserved),
        .tables = tables,
        .root_slots = static_cast<std::uint16_t>(plan.root_slots),
        .sectors_16 = static_cast<std::uint16_t>(small ? plan.total : 0),
        .media = fixed_media,
        .table_sectors_16 = static_cast<std::uint16_t>(fat32 ? 0 : plan.table),
        .track_sectors = static_cast<std::uint16_t>(std::gcd(plan.total, 32U)), // whole tracks
        .heads = 64,
        .hidden_sectors = 0,
        .sectors_32 = small ? 0 : plan.total,
    });
    if (fat32) {
        append(BootParameters32{.table_sectors = plan.table,
                                .flags = 0,
                                .version = 0,
                                .root_cluster = std::to_underlying(Cluster::first),
                                .info_sector = info_sector,
                                .backup_sector = backup_sector,
                                .reserved = {}});
    }
    const int bits = std::to_underlying(plan.type);
    append(BootExtension{
        .drive = 0x80,
        .state = 0,
        .signature = BootExtension::full_signature,
        .serial = serial,
        .label = label,
        .type = {'F', 'A', 'T', static_cast<char>('0' + bits / 10),
                 static_cast<char>('0' + bits % 10), ' ', ' ', ' '},
    });
    // int 0x18, which sends the BIOS to its next boot device; then a jump to itself.
    append(std::array<std::uint8_t, 4>{0xcd, 0x18, 0xeb, 0xfe});
    std::memcpy(&sector[boot_signature_offset], &boot_signature, sizeof boot_signature);
    return sector;
}

Result<void> write_volume(Device& device, const Plan& plan, const volume::Blank& blank,
                          const ShortSlot& label) {
    const auto put = [&device](Offset sector, ConstBytes bytes) {
        return device.write(sector * sector_size, bytes);
    };
    const bool fat32 = plan.type == Type::fat32;
    if (!blank.is_zeroed) {
        TRY(block::make_zero(device, 0, Offset{plan.data_start + plan.cluster} * sector_size));
    }

    // The media type and an end mark; on FAT32, the root's end mark too.
    const std::array<std::uint32_t, 3> wide = {0x0fffff00 | fixed_media, 0x0fffffff, 0x0fffffff};
    const std::uint32_t narrow = 0xffffff00 | fixed_media;
    const ConstBytes first_entries =
        fat32 ? bytes_of(wide) : bytes_of(narrow).first(std::to_underlying(plan.type) / 4);
    for (std::uint32_t copy = 0; copy < tables; ++copy) {
        TRY(put(plan.reserved + copy * plan.table, first_entries));
    }
    if (label.name != no_label) {
        TRY(put(plan.reserved + tables * plan.table, bytes_of(label))); // the root's first slot
    }
    const auto boot =
        boot_sector(plan, static_cast<std::uint32_t>(blank.identifier(0)), label.name);
    if (fat32) {
        const InfoSector info{.free_clusters = plan.clusters - 1, .next_free = 2};
        TRY(put(info_sector, bytes_of(info)));
        TRY(put(backup_sector, boot));
        TRY(put(backup_sector + info_sector, bytes_of(info)));
    }
    // The boot sector comes last, so that a half-made volume never mounts.
    TRY(device.flush());
    TRY(put(0, boot));
    return device.flush();
}

std::expected<void, std::string> try_format(Device& device, const volume::Blank& blank, Stamp now) {
    const Result<bool> is_blank = blank.is_zeroed ? Result<bool>(true) : block::is_blank(device);
    if (!is_blank) {
        return Refusal("the device can't be read");
    }
    if (!*is_blank) {
        return {};
    }
    const Plan plan = TRY(plan_for(device.size(), blank.variant));
    const ShortName name = TRY(parse_label(blank.label));
    const ShortSlot label{.name = name,
                          .attributes = attribute_label,
                          .modified_time = now.time,
                          .modified_date = now.date};
    if (!write_volume(device, plan, blank, label)) {
        return Refusal("the device can't be written");
    }
    return {};
}

} // namespace

std::expected<void, std::string> format_if_blank(Device& device, const volume::Blank& blank,
                                                 Stamp now) {
    const auto made = try_format(device, blank, now);
    return made ? made : Refusal("can't format: " + made.error());
}

} // namespace fat
