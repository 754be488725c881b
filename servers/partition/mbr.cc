// The first sector has four entries, numbered 1 to 4 by their place. An extended partition starts a
// chain of records like it, each with a logical partition (counted from the record) and a link
// (counted from the extended partition). Logical partitions are numbered from 5 in chain order.
#include <algorithm>

#include "servers/partition/gpt_layout.h"
#include "servers/partition/table.h"

namespace partition {
namespace {

constexpr unsigned first_logical_number = 5;
constexpr std::size_t max_records = 256;

using block::mbr_entries;
using block::MbrEntry;

Purpose purpose_of(const MbrEntry& entry) {
    constexpr std::array<std::uint8_t, 6> exchange{0x06, 0x07, 0x0b, 0x0c, 0x0e, 0xaf};
    if (entry.type == 0xef) {
        return Purpose::efi;
    }
    return std::ranges::count(exchange, entry.type) != 0 ? Purpose::exchange : Purpose::data;
}

class Chain {
public:
    Chain(Device& disk, Offset sector_size, Table& table)
        : disk_(disk), sector_size_(sector_size), table_(table) {}

    // A broken chain still gives the partitions before the break, as on Linux.
    Explained<void> follow(Extent extended) {
        for (Offset at = extended.offset;;) {
            if (const std::string_view flaw = flaw_of_link(at); !flaw.empty()) {
                table_.warnings.push_back("the chain of logical partitions " + std::string(flaw));
                return {};
            }
            Record record;
            if (!disk_.read(at, record)) {
                return Refusal("the chain of logical partitions can't be read: Input/output error");
            }
            if (!has_boot_signature(record)) {
                if (at != extended.offset) {
                    table_.warnings.emplace_back("the chain of logical partitions is broken");
                }
                return {};
            }
            table_.own_bytes.push_back({at, sector_size_});
            const auto entries = mbr_entries(record);
            add_logical(entries, at, extended);
            const auto* link = std::ranges::find_if(entries, &MbrEntry::extended);
            if (link == entries.end()) {
                return {};
            }
            at = link->bytes(extended.offset, sector_size_).offset;
        }
    }

private:
    [[nodiscard]] std::string_view flaw_of_link(Offset at) const {
        if (std::ranges::count(table_.own_bytes, at, &Extent::offset) != 0) {
            return "loops";
        }
        if (at + sizeof(Record) > disk_.size()) {
            return "leads beyond the end of the disk";
        }
        return table_.own_bytes.size() > max_records ? "is too long" : "";
    }

    void add_logical(const block::MbrEntries& entries, Offset record, Extent extended) {
        for (std::size_t place = 0; place < entries.size(); ++place) {
            const MbrEntry& entry = entries[place];
            const Extent bytes = entry.bytes(record, sector_size_);
            // Some tools leave rubbish in the last two entries.
            const bool rubbish = place >= 2 && end_of(bytes) > end_of(extended);
            if (entry.used() && !entry.extended() && !rubbish) {
                table_.partitions.push_back(
                    {next_number_++, bytes, {}, false, {}, purpose_of(entry)});
            }
        }
    }

    Device& disk_;
    Offset sector_size_;
    Table& table_;
    unsigned next_number_ = first_logical_number;
};

} // namespace

Scheme scheme_of(const Record& first) {
    if (!has_boot_signature(first)) {
        return Scheme::none;
    }
    const auto entries = mbr_entries(first);
    if (std::ranges::any_of(entries, [](const MbrEntry& each) {
            return each.type == protective_type && each.start == 1;
        })) {
        return Scheme::gpt;
    }
    return block::has_partition_table(first) ? Scheme::mbr : Scheme::none;
}

Offset last_protected_sector(const Record& first) {
    const auto entries = mbr_entries(first);
    const auto* entry = std::ranges::find(entries, protective_type, &MbrEntry::type);
    return entry != entries.end() ? entry->sectors : 0;
}

Explained<Table> read_mbr(Device& disk, const Record& first, Offset sector_size) {
    Table table;
    table.own_bytes.push_back({0, sector_size});
    Chain chain(disk, sector_size, table);
    unsigned number = 0;
    for (const MbrEntry& entry : mbr_entries(first)) {
        ++number;
        const Extent bytes = entry.bytes(0, sector_size);
        if (entry.used()) {
            table.partitions.push_back(
                {number, bytes, {}, entry.extended(), {}, purpose_of(entry)});
        }
        if (entry.extended()) {
            TRY(chain.follow(bytes));
        }
    }
    std::ranges::sort(table.partitions, {}, &Partition::number);
    return table;
}

} // namespace partition
