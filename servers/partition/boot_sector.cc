#include "servers/partition/boot_sector.h"

#include <algorithm>
#include <bit>

namespace partition {
namespace {

// The fields that FAT12, FAT16 and FAT32 share, from byte 11 on.
struct [[gnu::packed]] Parameters {
    std::uint16_t sector_size;
    std::uint8_t cluster_sectors;
    std::uint16_t reserved_sectors;
    std::uint8_t tables;
    std::uint16_t root_slots;
    std::uint16_t sectors_16;
    std::uint8_t media;
    std::uint16_t table_sectors_16; // 0 on FAT32
    std::array<std::uint8_t, 8> geometry;
    std::uint32_t sectors_32;
};

std::string_view text_at(const Record& record, std::size_t offset, std::size_t length) {
    return {reinterpret_cast<const char*>(&record[offset]), length};
}

// Cameras leave out the jump and the signature, so those don't count.
bool is_fat(const Parameters& boot) {
    const unsigned sector_size = boot.sector_size;
    return std::has_single_bit(sector_size) && sector_size >= 512 && sector_size <= 4096 &&
           std::has_single_bit(boot.cluster_sectors) && boot.reserved_sectors != 0 &&
           boot.tables != 0 && (boot.media == 0xf0 || boot.media >= 0xf8);
}

std::string label_of(const Record& first, bool fat32) {
    constexpr std::byte has_label{0x29};
    const std::size_t signature = fat32 ? 66 : 38;
    std::string label(text_at(first, signature + 5, 11));
    label.erase(label.find_last_not_of(std::string_view(" \0", 2)) + 1);
    // The code page is not known here.
    std::ranges::replace_if(
        label, [](unsigned char each) { return each < ' ' || each > '~'; }, '?');
    return first[signature] == has_label && label != "NO NAME" ? label : "";
}

} // namespace

Contents contents_of(const Record& first) {
    const std::string_view maker = text_at(first, 3, 8);
    if (text_at(first, 0, 6) == "LUKS\xba\xbe") {
        return {.kind = Contents::Kind::luks, .format = "LUKS"};
    }
    for (const auto& [magic, format] :
         {std::pair{"EXFAT   ", "exFAT"}, {"NTFS    ", "NTFS"}, {"-FVE-FS-", "BitLocker"}}) {
        if (maker == magic) {
            return {.kind = Contents::Kind::other_volume, .format = format};
        }
    }
    const auto boot = load<Parameters>(first, 11);
    if (!is_fat(boot)) {
        return {};
    }
    const Offset sectors = boot.sectors_16 != 0 ? boot.sectors_16 : boot.sectors_32;
    return {Contents::Kind::fat, sectors * boot.sector_size,
            label_of(first, boot.table_sectors_16 == 0)};
}

} // namespace partition
