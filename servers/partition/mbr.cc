// The first sector has four entries, numbered 1 to 4 by their place. An extended partition starts a
// chain of records like it, each with a logical partition (counted from the record) and a link
// (counted from the extended partition). Logical partitions are numbered from 5 in chain order.
#include <algorithm>

#include "servers/partition/table.h"

namespace partition {
namespace {

constexpr std::uint8_t protective_type = 0xee;
constexpr unsigned first_logical_number = 5;
constexpr std::size_t max_records = 256;

struct Entry {
    std::uint8_t status;
    std::array<std::uint8_t, 3> first_address;
    std::uint8_t type;
    std::array<std::uint8_t, 3> last_address;
    std::uint32_t start;
    std::uint32_t sectors;

    [[nodiscard]] bool used() const { return sectors != 0; }
    [[nodiscard]] bool extended() const {
        return used() && (type == 0x05 || type == 0x0f || type == 0x85);
    }
    [[nodiscard]] Purpose purpose() const { return type == 0xef ? Purpose::efi : Purpose::data; }
    [[nodiscard]] Extent bytes(Offset base, Offset sector_size) const {
        return {base + start * sector_size, sectors * sector_size};
    }
};
static_assert(sizeof(Entry) == 16);

std::array<Entry, 4> entries_of(const Record& record) {
    return load<std::array<Entry, 4>>(record, 446);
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
            const auto entries = entries_of(record);
            add_logical(entries, at, extended);
            const auto* link = std::ranges::find_if(entries, &Entry::extended);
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

    void add_logical(const std::array<Entry, 4>& entries, Offset record, Extent extended) {
        for (std::size_t place = 0; place < entries.size(); ++place) {
            const Entry& entry = entries[place];
            const Extent bytes = entry.bytes(record, sector_size_);
            // Some tools leave rubbish in the last two entries.
            const bool rubbish = place >= 2 && end_of(bytes) > end_of(extended);
            if (entry.used() && !entry.extended() && !rubbish) {
                table_.partitions.push_back(
                    {next_number_++, bytes, {}, false, {}, entry.purpose()});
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
    const auto entries = entries_of(first);
    if (std::ranges::any_of(entries, [](const Entry& each) {
            return each.type == protective_type && each.start == 1;
        })) {
        return Scheme::gpt;
    }
    // A volume's boot sector has code or text here. mformat adds an entry for the volume itself.
    const auto sound = [](const Entry& each) { return (each.status & 0x7f) == 0; };
    const auto apart = [](const Entry& each) { return each.used() && each.start != 0; };
    return std::ranges::all_of(entries, sound) && std::ranges::any_of(entries, apart)
               ? Scheme::mbr
               : Scheme::none;
}

Offset last_protected_sector(const Record& first) {
    const auto entries = entries_of(first);
    const auto* entry = std::ranges::find(entries, protective_type, &Entry::type);
    return entry != entries.end() ? entry->sectors : 0;
}

Explained<Table> read_mbr(Device& disk, const Record& first, Offset sector_size) {
    Table table;
    table.own_bytes.push_back({0, sector_size});
    Chain chain(disk, sector_size, table);
    unsigned number = 0;
    for (const Entry& entry : entries_of(first)) {
        ++number;
        const Extent bytes = entry.bytes(0, sector_size);
        if (entry.used()) {
            table.partitions.push_back({number, bytes, {}, entry.extended(), {}, entry.purpose()});
        }
        if (entry.extended()) {
            TRY(chain.follow(bytes));
        }
    }
    std::ranges::sort(table.partitions, {}, &Partition::number);
    return table;
}

} // namespace partition
