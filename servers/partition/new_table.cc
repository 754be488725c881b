// The UEFI specification, chapter 5, has both layouts.
#include "servers/partition/new_table.h"

#include <algorithm>
#include <charconv>

#include "servers/partition/crc32.h"
#include "servers/partition/gpt_layout.h"

namespace partition {
namespace {

using fs::Result;

constexpr Offset sector = 512;
constexpr Offset alignment = 1 << 20;
constexpr Offset most_mbr_sectors = UINT32_MAX;

constexpr std::uint32_t gpt_revision = 0x10000;
constexpr std::uint32_t gpt_entries = 128;
constexpr Offset array_sectors = gpt_entries * sizeof(GptEntry) / sector;
constexpr Offset gpt_sectors = 1 + array_sectors; // of each copy

bool is_gpt(const fs::Options& keys) {
    return keys.text("new_table") == "gpt";
}

template <typename T>
fs::ConstBytes bytes_of(const T& value) {
    return std::as_bytes(std::span(&value, 1));
}

// The `index`th 16 bytes.
Guid guid_in(std::string_view hex, std::size_t index = 0) {
    Guid guid{};
    hex.remove_prefix(std::min(hex.size(), index * 2 * guid.size()));
    for (std::size_t at = 0; at < guid.size() && 2 * at + 2 <= hex.size(); ++at) {
        std::from_chars(&hex[2 * at], &hex[2 * at] + 2, guid[at], 16);
    }
    return guid;
}

// With the marks of one that is made of random bits.
Guid identifier(const fs::Options& keys, std::size_t index) {
    Guid guid = guid_in(keys.text("identifiers").value_or(""), index);
    guid[7] = (guid[7] & 0x0f) | 0x40;
    guid[8] = (guid[8] & 0x3f) | 0x80;
    return guid;
}

// Gives the start of its keys.
Result<std::string> find_type(const fs::Options& keys, Device& disk, Extent partition) {
    for (unsigned index = 0;; ++index) {
        const std::string type = "types." + std::to_string(index) + ".";
        if (!keys.text(type + "mbr")) {
            return fs::fail(fs::Error::invalid_argument);
        }
        const std::string_view wanted = keys.text(type + "text").value_or("");
        std::string found(wanted.size(), '\0');
        TRY(disk.read(partition.offset + keys.number(type + "at", 0),
                      std::as_writable_bytes(std::span(found))));
        if (found == wanted) {
            return type;
        }
    }
}

// As cylinder, head and sector of the geometry that all tools assume, or else the last there is.
std::array<std::uint8_t, 3> address_of(Offset number) {
    constexpr Offset heads = 255;
    constexpr Offset sectors = 63;
    number = std::min(number, 1024 * heads * sectors - 1);
    const Offset cylinder = number / (heads * sectors);
    return {std::uint8_t(number / sectors % heads),
            std::uint8_t((number % sectors + 1) | (cylinder >> 8 << 6)), std::uint8_t(cylinder)};
}

Result<void> write_mbr(Device& disk, const block::MbrEntry& entry, std::uint32_t signature) {
    constexpr std::size_t signature_offset = 440;
    Record record{};
    std::memcpy(&record[signature_offset], &signature, sizeof signature);
    std::memcpy(&record[block::mbr_entries_offset], &entry, sizeof entry);
    record[block::boot_signature_offset] = std::byte{0x55};
    record[block::boot_signature_offset + 1] = std::byte{0xaa};
    return disk.write(0, record);
}

block::MbrEntry mbr_entry(std::uint8_t type, Offset first, Offset last) {
    return {.first_address = address_of(first),
            .type = type,
            .last_address = address_of(last),
            .start = std::uint32_t(first),
            .sectors = std::uint32_t(std::min(last + 1 - first, most_mbr_sectors))};
}

// The disk is blank, so only the first entry has to be written.
Result<void> write_gpt(Device& disk, const GptEntry& entry, const Guid& identity) {
    const Offset last = disk.size() / sector - 1;
    std::vector<GptEntry> array(gpt_entries);
    array.front() = entry;
    for (const Offset own : {last, Offset{1}}) {
        GptHeader header{.revision = gpt_revision,
                         .size = sizeof header,
                         .own_sector = own,
                         .other_sector = own == 1 ? last : 1,
                         .first_usable = 1 + gpt_sectors,
                         .last_usable = last - gpt_sectors,
                         .disk = identity,
                         .array_sector = own == 1 ? 2 : last - array_sectors,
                         .entries = gpt_entries,
                         .entry_size = sizeof entry,
                         .array_checksum = crc32(std::as_bytes(std::span(array)))};
        std::memcpy(&header, gpt_signature.data(), gpt_signature.size());
        header.checksum = crc32(bytes_of(header));
        TRY(disk.write(header.array_sector * sector, bytes_of(entry)));
        TRY(disk.write(own * sector, bytes_of(header)));
    }
    block::MbrEntry protective = mbr_entry(protective_type, 1, last);
    if (protective.last_address == address_of(fs::max_offset)) {
        protective.last_address = {0xff, 0xff, 0xff};
    }
    return write_mbr(disk, protective, 0);
}

} // namespace

Explained<Extent> plan_partition(const fs::Options& keys, Offset disk_size) {
    const Offset behind = is_gpt(keys) ? gpt_sectors * sector : 0;
    if (disk_size < 2 * alignment + behind) {
        return Refusal("the image is too small for a partition table; give it 3 MiB or more");
    }
    const Offset end = (disk_size - behind) / alignment * alignment;
    if (!is_gpt(keys) && end / sector > most_mbr_sectors + 1) {
        return Refusal("an MBR covers at most 2 TiB; use --table gpt");
    }
    return Extent{alignment, end - alignment};
}

Result<void> write_new_table(const fs::Options& keys, Device& disk, Extent partition) {
    const std::string type = TRY(find_type(keys, disk, partition));
    const Offset first = partition.offset / sector;
    const Offset last = end_of(partition) / sector - 1;
    const Guid identity = identifier(keys, 0);
    if (is_gpt(keys)) {
        const Guid gpt_type = guid_in(keys.text(type + "gpt").value_or(""));
        TRY(write_gpt(disk, {gpt_type, identifier(keys, 1), first, last}, identity));
    } else {
        TRY(write_mbr(disk, mbr_entry(keys.number(type + "mbr", 0), first, last),
                      load<std::uint32_t>(bytes_of(identity), 0)));
    }
    return disk.flush();
}

} // namespace partition
