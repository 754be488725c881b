#include "servers/partition/choice.h"

#include <algorithm>
#include <map>

namespace partition {
namespace {

using block::Contents;

// Looks into each range of a disk only once.
class Inspector {
public:
    Inspector(Device& device, const block::Signatures& known) : disk(device), signatures(known) {}

    const fs::Result<Contents>& look_into(Extent bytes) {
        const auto [seen, is_new] = seen_.try_emplace({bytes.offset, bytes.length});
        if (is_new) {
            seen->second = signatures.recognise(disk, bytes);
        }
        return seen->second;
    }

    const fs::Result<Contents>& look_into(const Partition& partition) {
        return look_into(partition.extended ? Extent{} : partition.bytes);
    }

    Device& disk;
    const block::Signatures& signatures;

private:
    std::map<std::pair<Offset, Offset>, fs::Result<Contents>> seen_;
};

// How many of the table's partitions start with a volume that fits in them.
std::size_t volumes_in(Inspector& inspector, const Table& table) {
    return std::ranges::count_if(table.partitions, [&](const Partition& partition) {
        const fs::Result<Contents>& contents = inspector.look_into(partition);
        return partition.bytes.offset != 0 && contents && !contents->title.empty() &&
               contents->size <= partition.bytes.length;
    });
}

bool fits(const Device& disk, const Table& table) {
    return std::ranges::all_of(table.partitions, [&](const Partition& partition) {
        return end_of(partition.bytes) <= disk.size();
    });
}

// An MBR doesn't state its sector size. The disk's own holds, unless the other finds more volumes.
Explained<Table> read_mbr_of_either_size(Inspector& inspector, const Record& first,
                                         Offset sector_size) {
    Device& disk = inspector.disk;
    Table table = TRY(read_mbr(disk, first, sector_size));
    const std::size_t volumes = volumes_in(inspector, table);
    if (volumes != 0 && volumes == table.partitions.size()) {
        return table;
    }
    auto other = read_mbr(disk, first, other_sector_size(sector_size));
    // With one volume found already, it takes more than a chance hit to overrule the disk.
    if (other && (volumes == 0 || fits(disk, *other)) && volumes_in(inspector, *other) > volumes) {
        return other;
    }
    return table;
}

// Nothing if the disk has no table.
Explained<std::optional<Table>> find_table(Inspector& inspector, Offset sector_size) {
    Device& disk = inspector.disk;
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
    Table table = TRY(read_mbr_of_either_size(inspector, first, sector_size));
    // Partitioning leaves the start of an old boot sector in place, so a table that makes sense
    // wins over one. A table that doesn't is that boot sector's code.
    if (!fits(disk, table) && volumes_in(inspector, table) == 0 &&
        inspector.look_into(Extent{0, disk.size()}).value_or(Contents{}).by_first_sector) {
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

// Gives "FAT", "FAT or LUKS" and so on.
std::string titles_of(const block::Signatures& signatures,
                      std::span<const std::string_view> types) {
    std::string text;
    for (const std::string_view& type : types) {
        text += text.empty() ? "" : &type == &types.back() ? " or " : ", ";
        text += signatures.title_of(type);
    }
    return text.empty() ? "a known volume" : text;
}

class Chooser {
public:
    Chooser(Inspector& inspector, const Table& table)
        : inspector_(inspector), disk_(inspector.disk), table_(table) {}

    [[nodiscard]] Explained<Extent> numbered(std::uint64_t number) const {
        const auto found = std::ranges::find(table_.partitions, number, &Partition::number);
        if (found == table_.partitions.end()) {
            return Refusal("there is no partition " + std::to_string(number) +
                           "; the disk has:" + list(usable()));
        }
        return checked(*found);
    }

    [[nodiscard]] Explained<Extent> holding(const Wish& wish, std::string& remark) const {
        const Partitions all = usable();
        const Partitions found = TRY(candidates(wish));
        std::vector<std::string_view> types_found;
        for (const Partition* partition : found) {
            if (std::ranges::count(types_found, contents_of(*partition).type) == 0) {
                types_found.push_back(contents_of(*partition).type);
            }
        }
        if (found.size() > 1) {
            return Refusal("several partitions hold " +
                           titles_of(inspector_.signatures, types_found) +
                           "; choose with --partition N or --partition all, or with `number` in a "
                           "stack file:" +
                           list(found));
        }
        if (all.size() == 1) {
            return checked(*all.front());
        }
        if (found.size() == 1) {
            const Extent bytes = TRY(checked(*found.front()));
            remark = "using " + describe(*found.front()) + ", of " + std::to_string(all.size()) +
                     "; --partition all shows each, and --partition N chooses another";
            return bytes;
        }
        for (const Partition* partition : all) {
            TRY(inside_disk(*partition)); // the likely reason why none was found
        }
        const std::string wanted = titles_of(inspector_.signatures, wish.types);
        if (std::ranges::count(all, Purpose::efi, &Partition::purpose) != 0) {
            return Refusal("no data partition holds " + wanted +
                           ", and an EFI partition is opened only with --partition N; the disk " +
                           "has:" + list(all));
        }
        return Refusal("no partition holds " + wanted + "; the disk has:" + list(all));
    }

    // A sound choice overlaps no other partition, so its start tells it from them.
    [[nodiscard]] std::vector<Volume> volumes(const Explained<Extent>& chosen) const {
        std::vector<Volume> result;
        for (const Partition* partition : usable()) {
            const bool is_chosen =
                chosen && chosen->offset == partition->bytes.offset && partition->bytes.length != 0;
            const Explained<Extent> sound = checked(*partition);
            result.push_back({partition->number, partition->bytes, contents_of(*partition),
                              is_chosen, sound ? read_error(*partition) : sound.error()});
        }
        return result;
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

    // Those with a wanted type that nothing goes before. macOS gives each stick an empty EFI
    // partition, which is never meant. Beside a system's own partitions it is a boot volume, as a
    // Raspberry Pi's first partition is.
    [[nodiscard]] Explained<Partitions> candidates(const Wish& wish) const {
        Partitions found;
        for (const Partition* partition : usable()) {
            if (std::ranges::count(wish.types, contents_of(*partition).type) != 0 &&
                partition->bytes.offset != 0) {
                found.push_back(partition);
            }
        }
        const auto is_efi = [](const Partition* each) { return each->purpose == Purpose::efi; };
        const auto is_lesser = [&](const Partition* each) {
            return std::ranges::count(wish.preferred, contents_of(*each).type) == 0;
        };
        // Linux's partitions had Windows's type before they got one of their own.
        const auto is_of_stick = [&](const Partition& each) {
            return each.purpose == Purpose::exchange && contents_of(each).title != "ext";
        };
        if (std::ranges::any_of(table_.partitions, is_of_stick) &&
            std::ranges::count(table_.partitions, Purpose::firmware, &Partition::purpose) == 0) {
            std::erase_if(found, is_efi);
        }
        if (!std::ranges::all_of(found, is_lesser)) {
            std::erase_if(found, is_lesser);
        }
        if (!std::ranges::all_of(found, is_efi)) {
            std::erase_if(found, is_efi);
        }
        // One that can't be read stops the choice only if it might have gone before these.
        if (found.empty() || is_lesser(found.front()) || is_efi(found.front())) {
            for (const Partition* partition : usable()) {
                if (const std::string why = read_error(*partition); !why.empty()) {
                    return Refusal(why + "; choose another with --partition N; the disk has:" +
                                   list(usable()));
                }
            }
        }
        return found;
    }

    [[nodiscard]] std::string read_error(const Partition& partition) const {
        return inspector_.look_into(partition)
                   ? ""
                   : title(partition) + " can't be read: Input/output error";
    }

    [[nodiscard]] Contents contents_of(const Partition& partition) const {
        return inspector_.look_into(partition).value_or(Contents{});
    }

    [[nodiscard]] std::string describe(const Partition& partition) const {
        const Contents contents = contents_of(partition);
        const std::string& label = contents.label.empty() ? partition.name : contents.label;
        std::string text = title(partition) + ": " + size_text(partition.bytes.length);
        text += partition.purpose == Purpose::efi ? ", EFI" : "";
        text += contents.title.empty() ? "" : ", " + std::string(contents.title);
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
        for (const Partition& other : table_.partitions) {
            // A hybrid ISO image has an entry for all of itself, around its EFI partition.
            if (&other != &partition && !other.extended && other.bytes.offset != 0 &&
                overlap(partition.bytes, other.bytes)) {
                return damaged("overlaps " + title(other));
            }
        }
        return Extent{partition.bytes.offset,
                      std::min(partition.bytes.length, disk_.size() - partition.bytes.offset)};
    }

    Inspector& inspector_;
    Device& disk_;
    const Table& table_;
};

} // namespace

Choice choose_whole(Device& disk, const block::Signatures& signatures) {
    const Extent all{0, disk.size()};
    return {all, {{{}, all, signatures.recognise(disk, all).value_or(Contents{}), true}}};
}

Choice choose(Device& disk, Offset block_size, const block::Signatures& signatures,
              const Wish& wish) {
    Inspector inspector(disk, signatures);
    const auto found = find_table(inspector, block_size == 4096 ? 4096 : 512);
    if (!found) {
        return {.bytes = Refusal(found.error()), .has_read_table = false};
    }
    if (const std::optional<Table>& table = *found) {
        const Chooser chooser(inspector, *table);
        Choice choice;
        choice.bytes =
            wish.number ? chooser.numbered(*wish.number) : chooser.holding(wish, choice.remark);
        choice.volumes = chooser.volumes(choice.bytes);
        choice.warnings = table->warnings;
        return choice;
    }
    Choice choice = choose_whole(disk, signatures);
    if (wish.number) {
        choice.bytes = Refusal("there is no partition " + std::to_string(*wish.number) +
                               ": the disk has no partition table");
    }
    return choice;
}

} // namespace partition
