#include "servers/partition/choice.h"

#include <algorithm>

#include "servers/partition/boot_sector.h"

namespace partition {
namespace {

using Kind = Contents::Kind;

fs::Result<Contents> look_into(Disk& disk, const Partition& partition) {
    Record first;
    if (partition.extended || partition.bytes.offset + first.size() > disk.size()) {
        return Contents{};
    }
    TRY(disk.read(partition.bytes.offset, first));
    return contents_of(first);
}

// How many of the table's partitions start with a volume that fits in them.
std::size_t volumes_in(Disk& disk, const Table& table) {
    return std::ranges::count_if(table.partitions, [&](const Partition& partition) {
        const Contents contents = look_into(disk, partition).value_or(Contents{});
        return partition.bytes.offset != 0 && contents.kind != Kind::unknown &&
               contents.size <= partition.bytes.length;
    });
}

bool fits(const Disk& disk, const Table& table) {
    return std::ranges::all_of(table.partitions, [&](const Partition& partition) {
        return end_of(partition.bytes) <= disk.size();
    });
}

// An MBR doesn't state its sector size. The disk's own holds, unless the other finds more volumes.
Explained<Table> read_mbr_of_either_size(Disk& disk, const Record& first, Offset sector_size) {
    Table table = TRY(read_mbr(disk, first, sector_size));
    const std::size_t volumes = volumes_in(disk, table);
    if (volumes != 0 && volumes == table.partitions.size()) {
        return table;
    }
    auto other = read_mbr(disk, first, other_sector_size(sector_size));
    // With one volume found already, it takes more than a chance hit to overrule the disk.
    if (other && (volumes == 0 || fits(disk, *other)) && volumes_in(disk, *other) > volumes) {
        return other;
    }
    return table;
}

// Nothing if the disk has no table.
Explained<std::optional<Table>> find_table(Disk& disk, Offset sector_size) {
    Record first;
    if (disk.size() < first.size()) {
        return std::nullopt;
    }
    if (!disk.read(0, first)) {
        return Refusal("the disk's first sector can't be read: Input/output error");
    }
    const Scheme scheme = scheme_of(first);
    if (scheme == Scheme::none) {
        const auto is_zero = [](std::byte each) { return each == std::byte{}; };
        const bool empty = has_boot_signature(first) &&
                           std::ranges::all_of(std::span(first).first(sizeof(Record) / 2), is_zero);
        return empty ? std::optional(Table{}) : std::nullopt;
    }
    if (scheme == Scheme::gpt) {
        return TRY(read_gpt(disk, first, sector_size));
    }
    Table table = TRY(read_mbr_of_either_size(disk, first, sector_size));
    // Partitioning leaves the start of an old boot sector in place, so a table that makes sense
    // wins over one. A table that doesn't is that boot sector's code.
    if (contents_of(first).kind != Kind::unknown && !fits(disk, table) &&
        volumes_in(disk, table) == 0) {
        return std::nullopt;
    }
    return table;
}

std::string title(const Partition& partition) {
    return "partition " + std::to_string(partition.number);
}

std::string size_text(Offset bytes) {
    static constexpr std::array units{"KiB", "MiB", "GiB", "TiB"};
    std::size_t unit = 0;
    for (; bytes >= (1U << 20) && unit + 1 < units.size(); ++unit) {
        bytes >>= 10;
    }
    const Offset tenths = (bytes * 10 + 512) >> 10;
    const std::string fraction = tenths % 10 != 0 ? "." + std::to_string(tenths % 10) : "";
    return std::to_string(tenths / 10) + fraction + " " + units[unit];
}

bool overlap(const Extent& one, const Extent& other) {
    return std::max(one.offset, other.offset) < std::min(end_of(one), end_of(other));
}

class Chooser {
public:
    Chooser(Disk& disk, const Table& table) : disk_(disk), table_(table) {}

    [[nodiscard]] Explained<Extent> numbered(std::uint64_t number) const {
        const auto found = std::ranges::find(table_.partitions, number, &Partition::number);
        if (found == table_.partitions.end()) {
            return Refusal("there is no partition " + std::to_string(number) +
                           "; the disk has:" + list(usable()));
        }
        return checked(*found);
    }

    // An EFI partition holds a boot loader, so it is the default only on a disk without data.
    [[nodiscard]] Explained<Extent> with_fat(std::vector<std::string>& remarks) const {
        const Partitions all = usable();
        const auto is_data = [](const Partition* each) {
            return each->purpose == Purpose::data && each->bytes.offset != 0;
        };
        const bool has_data = std::ranges::any_of(all, is_data);
        Partitions fat;
        bool encrypted = false;
        for (const Partition* partition : all) {
            const auto contents = look_into(disk_, *partition);
            if (!contents) {
                return Refusal(title(*partition) + " can't be read: Input/output error");
            }
            const bool is_luks = contents->kind == Kind::luks; // which may have FAT inside
            if ((contents->kind == Kind::fat || is_luks) && partition->bytes.offset != 0 &&
                (is_data(partition) || !has_data)) {
                encrypted = encrypted || is_luks;
                fat.push_back(partition);
            }
        }
        if (fat.size() > 1) {
            return Refusal(
                std::string("several partitions hold FAT") + (encrypted ? " or LUKS" : "") +
                "; choose one with --partition N, or with `number` in a stack file:" + list(fat));
        }
        if (all.size() == 1) {
            return checked(*all.front());
        }
        if (fat.size() == 1) {
            const Extent bytes = TRY(checked(*fat.front()));
            remarks.push_back("using " + describe(*fat.front()) + ", of " +
                              std::to_string(all.size()) + "; --partition N chooses another");
            return bytes;
        }
        for (const Partition* partition : all) {
            TRY(inside_disk(*partition)); // the likely reason why none was found
        }
        if (std::ranges::count(all, Purpose::efi, &Partition::purpose) != 0) {
            return Refusal("no data partition holds FAT, and an EFI partition is opened only with "
                           "--partition N; the disk has:" +
                           list(all));
        }
        return Refusal("no partition holds FAT; the disk has:" + list(all));
    }

private:
    using Partitions = std::vector<const Partition*>;

    [[nodiscard]] Partitions usable() const {
        Partitions partitions;
        for (const Partition& partition : table_.partitions) {
            if (!partition.extended) {
                partitions.push_back(&partition);
            }
        }
        return partitions;
    }

    [[nodiscard]] std::string describe(const Partition& partition) const {
        const Contents contents = look_into(disk_, partition).value_or(Contents{});
        std::string text = title(partition) + ": " + size_text(partition.bytes.length);
        text += partition.purpose == Purpose::efi ? ", EFI" : "";
        text += contents.format.empty() ? "" : ", " + std::string(contents.format);
        const std::string& label = contents.label.empty() ? partition.name : contents.label;
        return label.empty() ? text : text + ", \"" + label + "\"";
    }

    [[nodiscard]] std::string list(const Partitions& partitions) const {
        std::string text = partitions.empty() ? " an empty partition table" : "";
        for (const Partition* partition : partitions) {
            text += "\n  " + describe(*partition);
        }
        return text;
    }

    [[nodiscard]] Explained<void> inside_disk(const Partition& partition) const {
        if (partition.bytes.offset + sizeof(Record) > disk_.size()) {
            return Refusal(title(partition) + " lies beyond the end of the disk, at byte " +
                           std::to_string(partition.bytes.offset) + " of " +
                           std::to_string(disk_.size()) +
                           ": the image is cut short, or its table is damaged");
        }
        return {};
    }

    // Only the chosen partition must be sound: the others may be what a short image has lost. One
    // that the image ends in is given as far as it goes.
    [[nodiscard]] Explained<Extent> checked(const Partition& partition) const {
        const auto damaged = [&](const std::string& flaw) {
            return Refusal("the partition table is damaged: " + title(partition) + " " + flaw);
        };
        if (partition.extended) {
            return Refusal(title(partition) + " is an extended one, which only holds others; " +
                           "the disk has:" + list(usable()));
        }
        TRY(inside_disk(partition));
        if (!partition.flaw.empty()) {
            return damaged(partition.flaw);
        }
        for (const Extent& own : table_.own_bytes) {
            if (overlap(partition.bytes, own)) {
                return damaged("overlaps the table itself");
            }
        }
        for (const Partition* other : usable()) {
            // A hybrid ISO image has an entry for all of itself, around its EFI partition.
            if (other != &partition && other->bytes.offset != 0 &&
                overlap(partition.bytes, other->bytes)) {
                return damaged("overlaps " + title(*other));
            }
        }
        return Extent{partition.bytes.offset,
                      std::min(partition.bytes.length, disk_.size() - partition.bytes.offset)};
    }

    Disk& disk_;
    const Table& table_;
};

} // namespace

Choice choose(Disk& disk, Offset block_size, std::optional<std::uint64_t> number) {
    const auto found = find_table(disk, block_size == 4096 ? 4096 : 512);
    if (!found) {
        return {Refusal(found.error()), {}};
    }
    if (const std::optional<Table>& table = *found) {
        const Chooser chooser(disk, *table);
        std::vector<std::string> remarks = table->warnings;
        Explained<Extent> bytes = number ? chooser.numbered(*number) : chooser.with_fat(remarks);
        return {std::move(bytes), std::move(remarks)};
    }
    if (number) {
        return {Refusal("there is no partition " + std::to_string(*number) +
                        ": the disk has no partition table"),
                {}};
    }
    return {Extent{0, disk.size()}, {}};
}

} // namespace partition
