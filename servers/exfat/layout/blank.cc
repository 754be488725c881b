#include "servers/exfat/layout/blank.h"

#include <cstring>

#include "libfs/block/foreign.h"
#include "libfs/block/zeros.h"
#include "servers/exfat/layout/geometry.h"
#include "servers/exfat/layout/names.h"

namespace exfat {
namespace {

constexpr Offset mib = 1 << 20;
constexpr Offset min_size = mib;
constexpr Offset max_size = Offset{96} << 40;
constexpr std::uint32_t sector_size = 512;
constexpr std::uint32_t recommended_clusters = (1 << 24) - 2;

// The cluster sizes are those of Windows, and grow to keep the recommended count. The table and
// the heap start where a flash device's blocks are likely to.
Geometry plan_for(Offset size) {
    Geometry plan;
    plan.cluster_size = size <= 256 * mib ? 4096 : (size <= 32768 * mib ? 32768 : 131072);
    while (size / plan.cluster_size > recommended_clusters + 2) {
        plan.cluster_size *= 2;
    }
    const Offset boundary = std::max<Offset>(size < 64 * mib ? 16384 : mib, plan.cluster_size);
    const Offset table_size = (size / plan.cluster_size + 2) * sizeof(Cluster);
    plan.table_offset = boundary;
    plan.data_offset = boundary + (table_size + boundary - 1) / boundary * boundary;
    plan.clusters = (size - plan.data_offset) / plan.cluster_size;
    return plan;
}

std::vector<std::byte> boot_region(const Geometry& plan, Offset size, std::uint32_t serial,
                                   std::uint32_t used) {
    const auto sectors = [](Offset bytes) {
        return static_cast<std::uint32_t>(bytes / sector_size);
    };
    BootSector boot{.jump = {0xeb, 0x76, 0x90},
                    .name = BootSector::own_name,
                    .sectors = size / sector_size,
                    .table_sector = sectors(plan.table_offset),
                    .table_sectors = sectors(plan.data_offset - plan.table_offset),
                    .heap_sector = sectors(plan.data_offset),
                    .clusters = plan.clusters,
                    .root = plan.root,
                    .serial = serial,
                    .revision = 0x100,
                    .sector_shift = std::countr_zero(sector_size),
                    .cluster_shift =
                        static_cast<std::uint8_t>(std::countr_zero(sectors(plan.cluster_size))),
                    .tables = 1,
                    .drive = 0x80,
                    .percent_in_use = static_cast<std::uint8_t>(used * 100 / plan.clusters),
                    .signature = BootSector::own_signature};
    boot.code.fill(0xf4); // the halt instruction

    std::vector<std::byte> region(std::size_t{region_sectors} * sector_size);
    std::memcpy(region.data(), &boot, sizeof boot);
    constexpr std::size_t extended_sectors = 8;
    for (std::size_t sector = 1; sector <= extended_sectors; ++sector) {
        std::memcpy(&region[(sector + 1) * sector_size - 2], &boot.signature, 2);
    }
    const std::size_t last = region.size() - sector_size;
    const std::uint32_t sum = boot_checksum(std::span(region).first(last));
    for (std::size_t at = last; at < region.size(); at += sizeof sum) {
        std::memcpy(&region[at], &sum, sizeof sum);
    }
    return region;
}

// The heap starts with the bitmap, the up-case table and the root. What the table holds for a free
// cluster means nothing, so the rest of it is not written.
Result<void> write_volume(Device& device, const volume::Blank& blank, const TextSlot& label) {
    const Offset size = device.size();
    Geometry plan = plan_for(size);
    const std::u16string up_case = UpCase::recommended();
    const ConstBytes up_case_bytes = std::as_bytes(std::span(up_case));
    std::vector<Cluster> table{Cluster{0xfffffff8}, end_of_chain};
    const auto take = [&](Offset bytes) {
        const Cluster first{static_cast<std::uint32_t>(table.size())};
        for (std::uint32_t count = 1; count < plan.clusters_for(bytes); ++count) {
            table.push_back(first + count);
        }
        table.push_back(end_of_chain);
        return first;
    };
    std::array root{
        std::bit_cast<Slot>(label), Slot{.type = type_bitmap, .size = plan.bitmap_size()},
        Slot{
            .type = type_up_case, .word = add_up(0U, up_case_bytes), .size = up_case_bytes.size()}};
    root[1].first = take(root[1].size);
    root[2].first = take(root[2].size);
    plan.root = take(1);
    const std::uint32_t used = table.size() - 2;
    std::vector<std::byte> bits(used / 8, std::byte{0xff});
    bits.push_back(static_cast<std::byte>((1 << used % 8) - 1));

    if (!blank.is_zeroed) {
        TRY(block::make_zero(device, plan.data_offset, Offset{used} * plan.cluster_size));
    }
    TRY(device.write(plan.table_offset, std::as_bytes(std::span(table))));
    TRY(device.write(plan.offset_of(root[1].first), bits));
    TRY(device.write(plan.offset_of(root[2].first), up_case_bytes));
    TRY(device.write(plan.offset_of(plan.root), bytes_of(root)));
    // The boot regions come last, so that a half-made volume never mounts.
    const auto region = boot_region(plan, size, blank.identifier(0), used);
    TRY(device.flush());
    TRY(device.write(region.size(), region));
    TRY(device.write(0, region));
    return device.flush();
}

} // namespace

std::expected<void, std::string> format_if_blank(Device& device, const volume::Blank& blank) {
    const auto refuse = [](const std::string& why) {
        return std::unexpected("can't format: " + why);
    };
    const Result<bool> is_blank = block::is_blank(device);
    if (!is_blank) {
        return refuse("the device can't be read");
    }
    if (!*is_blank) {
        return {};
    }
    if (device.size() < min_size || device.size() > max_size) {
        return refuse("an exFAT volume takes from 1 MiB to 96 TiB");
    }
    const Result<std::uint32_t> length = count_units(blank.label);
    if (!length || *length > max_label_units) {
        return refuse("the label \"" + std::string(blank.label) + "\" doesn't fit exFAT, which " +
                      "takes 11 characters, and none of \" * / : < > ? \\ |");
    }
    TextSlot label{.type = type_label, .detail = static_cast<std::uint8_t>(*length)};
    to_utf16(blank.label, label.units.data());
    if (!write_volume(device, blank, label)) {
        return refuse("the device can't be written");
    }
    return {};
}

} // namespace exfat
