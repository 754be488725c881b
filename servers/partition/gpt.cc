// The GUID partition table (UEFI specification, chapter 5): a header in sector 1 and an array of
// entries, each with a checksum, and a copy of both at the disk's end. An entry's place gives its
// number.
#include <algorithm>
#include <bit>
#include <cstddef>

#include "libfs/common/utf8.h"
#include "servers/partition/crc32.h"
#include "servers/partition/gpt_layout.h"
#include "servers/partition/table.h"

namespace partition {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view missing = "is missing";
constexpr Offset max_array_bytes = 1 << 20; // 64 times the usual

// On a disk, a GUID's first three fields are little-endian.
Purpose purpose_of(const Guid& type) {
    const std::string_view bytes(reinterpret_cast<const char*>(type.data()), type.size());
    constexpr std::string_view efi_system =
        "\x28\x73\x2a\xc1\x1f\xf8\xd2\x11\xba\x4b\x00\xa0\xc9\x3e\xc9\x3b"sv;
    constexpr std::string_view microsoft_reserved =
        "\x16\xe3\xc9\xe3\x5c\x0b\xb8\x4d\x81\x7d\xf9\x2d\xf0\x02\x15\xae";
    constexpr std::string_view bios_boot = "Hah!IdontNeedEFI";
    constexpr std::string_view basic_data =
        "\xa2\xa0\xd0\xeb\xe5\xb9\x33\x44\x87\xc0\x68\xb6\xb7\x26\x99\xc7";
    constexpr std::string_view of_apple = "\xaa\x11\xaa\x11\x00\x30\x65\x43\xec\xac"sv;
    if (bytes == efi_system) {
        return Purpose::efi;
    }
    if (bytes == basic_data || bytes.ends_with(of_apple)) {
        return Purpose::exchange;
    }
    return bytes == microsoft_reserved || bytes == bios_boot ? Purpose::firmware : Purpose::data;
}

std::string name_of(const GptEntry& entry) {
    const auto is_half = [](char32_t unit, char32_t first) { return (unit & ~0x3ffU) == first; };
    std::string name;
    for (std::size_t at = 0; at < entry.name.size() && entry.name[at] != 0; ++at) {
        char32_t character = entry.name[at];
        if (is_half(character, 0xd800) && at + 1 < entry.name.size() &&
            is_half(entry.name[at + 1], 0xdc00)) {
            character = 0x10000 + ((character & 0x3ff) << 10) + (entry.name[++at] & 0x3ffU);
        }
        const bool control = character < ' ' || (character >= 0x7f && character < 0xa0);
        const bool lone = is_half(character, 0xd800) || is_half(character, 0xdc00);
        fs::append_utf8(name, control || lone ? U'?' : character);
    }
    return name;
}

// Its errors follow "the GPT" or "its backup".
class Reader {
public:
    Reader(Device& disk, Offset sector_size)
        : disk_(disk), sector_size_(sector_size), sectors_(disk.size() / sector_size) {}

    Explained<Table> primary() { return table_at(1); }

    // An image that was copied to a larger disk has its backup where the image ended.
    Explained<Table> backup(Offset last_protected) {
        const auto header = header_at(1);
        std::string flaw(missing);
        for (const Offset sector :
             {header ? header->other_sector : 0, sectors_ - 1, last_protected}) {
            auto table = sector > 1 ? table_at(sector) : Refusal(missing);
            if (table) {
                return table;
            }
            flaw = flaw == missing ? table.error() : flaw;
        }
        return Refusal(flaw);
    }

private:
    Explained<GptHeader> header_at(Offset sector) {
        if (sector >= sectors_) {
            return Refusal(missing);
        }
        std::vector<std::byte> bytes(sector_size_);
        if (!disk_.read(sector * sector_size_, bytes)) {
            return Refusal("can't be read (Input/output error)");
        }
        if (std::memcmp(bytes.data(), gpt_signature.data(), gpt_signature.size()) != 0) {
            return Refusal(missing);
        }
        const auto header = load<GptHeader>(bytes, 0);
        if (header.size < sizeof header || header.size > bytes.size()) {
            return Refusal("has a header of an impossible size");
        }
        std::memset(&bytes[offsetof(GptHeader, checksum)], 0, sizeof header.checksum);
        if (crc32(std::span(bytes).first(header.size)) != header.checksum) {
            return Refusal("has a wrong checksum in its header");
        }
        if (header.own_sector != sector) {
            return Refusal("has a header that belongs in another sector");
        }
        if (header.entry_size < sizeof(GptEntry) || !std::has_single_bit(header.entry_size) ||
            header.array_bytes() > max_array_bytes) {
            return Refusal("has an impossible number or size of entries");
        }
        return header;
    }

    Explained<Table> table_at(Offset sector) {
        const GptHeader header = TRY(header_at(sector));
        const Extent array{to_bytes(header.array_sector), header.array_bytes()};
        if (end_of(array) > disk_.size()) {
            return Refusal("has its entries beyond the end of the disk");
        }
        std::vector<std::byte> entries(array.length);
        if (!disk_.read(array.offset, entries)) {
            return Refusal("has entries that can't be read (Input/output error)");
        }
        if (crc32(entries) != header.array_checksum) {
            return Refusal("has a wrong checksum for its entries");
        }
        Table table;
        table.own_bytes = {{0, 2 * sector_size_},
                           {to_bytes(sector), sector_size_},
                           {to_bytes(header.other_sector), sector_size_},
                           array};
        for (unsigned index = 0; index < header.entries; ++index) {
            const auto entry = load<GptEntry>(entries, std::size_t{index} * header.entry_size);
            if (entry.type != Guid{}) {
                table.partitions.push_back(describe(header, entry, index + 1));
            }
        }
        return table;
    }

    [[nodiscard]] Partition describe(const GptHeader& header, const GptEntry& entry,
                                     unsigned number) const {
        Partition partition{number, {to_bytes(entry.first), 0}, name_of(entry), false,
                            {},     purpose_of(entry.type)};
        if (entry.last < entry.first) {
            partition.flaw = "ends before it starts";
            return partition;
        }
        partition.bytes.length = to_bytes(entry.last - entry.first) + sector_size_;
        if (entry.first < header.first_usable || entry.last > header.last_usable) {
            partition.flaw = "lies outside the sectors that the GPT allows";
        }
        return partition;
    }

    // Saturates far beyond any disk, so that no sum wraps.
    [[nodiscard]] Offset to_bytes(Offset sectors) const {
        return std::min(sectors, fs::max_offset / sector_size_ - 1) * sector_size_;
    }

    Device& disk_;
    Offset sector_size_;
    Offset sectors_;
};

} // namespace

Explained<Table> read_gpt(Device& disk, const Record& first, Offset likely_sector_size) {
    std::array readers{Reader(disk, likely_sector_size),
                       Reader(disk, other_sector_size(likely_sector_size))};
    std::string flaw(missing);
    for (Reader& reader : readers) {
        auto table = reader.primary();
        if (table) {
            return table;
        }
        flaw = flaw == missing ? table.error() : flaw;
    }
    std::string backup_flaw(missing);
    for (Reader& reader : readers) {
        auto table = reader.backup(last_protected_sector(first));
        if (table) {
            table->warnings.push_back("the GPT " + flaw + ", so its backup is used");
            return table;
        }
        backup_flaw = backup_flaw == missing ? table.error() : backup_flaw;
    }
    return Refusal("the GPT " + flaw + ", and its backup " + backup_flaw);
}

} // namespace partition
