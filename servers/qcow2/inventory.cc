#include "servers/qcow2/inventory.h"

#include <array>

#include "servers/qcow2/entry.h"

namespace qcow2 {
namespace {

using std::uint16_t;
using std::uint32_t;
using std::uint64_t;
using Part = Inventory::Part;

constexpr std::size_t max_parts = 1 << 19;
constexpr Offset max_table_bytes = 256 * mib; // of all L1 and bitmap tables together
constexpr uint32_t max_records = 65536;       // QEMU's limit for snapshots, and for bitmaps

constexpr uint32_t bitmap_in_use = 1;
constexpr uint32_t bitmap_tracks = 2;

// Its own error is no_memory, for an image that is past the limits above.
class Search {
public:
    Search(File& file, const Header& header) : file_(file), header_(header) {}

    Result<Inventory> run() {
        found_.parts.push_back({{0, header_.cluster_size()}});
        TRY(add_l1_table(header_.l1_table, true));
        TRY(add_refcounts());
        TRY(add_snapshots());
        TRY(add_bitmaps());
        merge();
        found_.parts.shrink_to_fit();
        return std::move(found_);
    }

private:
    void complain(std::string_view what, std::string_view how) {
        if (found_.problem.empty()) {
            found_.problem.append(what).append(how);
        }
    }

    bool is_in_file(Extent range, std::string_view what) {
        const bool fits =
            range.offset <= file_.size() && range.length <= file_.size() - range.offset;
        if (!fits) {
            complain(what, " lies behind the end of the file");
        }
        return fits;
    }

    // False if the part is left out.
    Result<bool> add(Part part, std::string_view what) {
        if (part.range.offset % header_.cluster_size() != 0) {
            complain(what, " is out of place");
            return false;
        }
        if (part.range.length == 0 || !is_in_file(part.range, what)) {
            return false;
        }
        if (found_.parts.size() == max_parts) {
            merge();
            if (found_.parts.size() > max_parts / 4 * 3) {
                return fail(Error::no_memory);
            }
        }
        part.range.length = round_up(part.range.length, header_.cluster_size());
        found_.parts.push_back(part);
        return true;
    }

    // Adds a table, and calls `visit` with each entry that is not 0 and its index.
    template <typename Visit>
    Result<void> add_table(Extent table, std::string_view what, Visit visit) {
        if (!TRY(add({table}, what))) {
            return {};
        }
        table_bytes_ += table.length;
        if (table_bytes_ > file_.size()) {
            complain(what, " overlaps another table");
            return {};
        }
        if (table_bytes_ > max_table_bytes) {
            return fail(Error::no_memory);
        }
        return read_in_pieces(file_, table, [&](Bytes piece, Offset done) -> Result<void> {
            for (std::size_t at = 0; at < piece.size(); at += 8) {
                if (const auto word = load<uint64_t>(piece, at); word != 0) {
                    TRY(visit(word, (done + at) / 8));
                }
            }
            return {};
        });
    }

    Result<void> add_l1_table(Extent table, bool is_active) {
        return add_table(table, "an L1 table", [&](uint64_t word, Offset) -> Result<void> {
            const Extent range{word & ~sole_flag, header_.cluster_size()};
            if (range.offset != 0) {
                const bool is_sole = is_active && (word & sole_flag) != 0;
                TRY(add({range, 1, true, is_active, is_sole}, "an L2 table"));
            }
            return {};
        });
    }

    Result<void> add_refcounts() {
        const Extent table = header_.refcount_table;
        if (table.length == 0 || table.length > max_refcount_table) {
            complain("the refcount table", " has an impossible size");
            return {};
        }
        return add_table(table, "the refcount table",
                         [&](uint64_t word, Offset index) -> Result<void> {
                             if (TRY(add({{word, header_.cluster_size()}}, "a refcount block"))) {
                                 found_.refcount_blocks.resize(index);
                                 found_.refcount_blocks.push_back(word);
                             }
                             return {};
                         });
    }

    // Snapshots and bitmaps are both listed in records of varying length, each of which begins with
    // the place of a table. `visit` gives the length, and the whole list's is the result.
    template <std::size_t FixedLength, typename Visit>
    Result<Offset> read_list(Offset start, uint32_t count, std::string_view what, Visit visit) {
        if (count > max_records) {
            complain(what, " is too long");
            return 0;
        }
        Offset length = 0;
        for (std::array<std::byte, FixedLength> record{}; count-- != 0;) {
            const Offset at = start + round_up(length, 8);
            if (!is_in_file({at, record.size()}, what)) {
                break;
            }
            TRY(file_.read(at, record));
            const Extent table{load<uint64_t>(record, 0), Offset{load<uint32_t>(record, 8)} * 8};
            length = at - start + record.size() + TRY(visit(record, at, table));
        }
        return length;
    }

    Result<void> add_snapshots() {
        constexpr std::string_view what = "the snapshot table";
        const auto visit = [&](Bytes record, Offset, Extent table) -> Result<Offset> {
            TRY(add_l1_table(table, false));
            return Offset{load<uint32_t>(record, 36)} + load<uint16_t>(record, 12) +
                   load<uint16_t>(record, 14);
        };
        const Offset start = header_.snapshot_table;
        const Offset length = TRY(read_list<40>(start, header_.snapshots, what, visit));
        if (length != 0) {
            TRY(add({{start, length}}, what));
        }
        return {};
    }

    Result<void> add_bitmaps() {
        constexpr std::string_view what = "the bitmap directory";
        const auto add_cluster = [&](uint64_t word, Offset) -> Result<void> {
            if (word != 1) { // which stands for a cluster of ones
                TRY(add({{word, header_.cluster_size()}}, "a bitmap"));
            }
            return {};
        };
        const auto visit = [&](Bytes record, Offset at, Extent table) -> Result<Offset> {
            if ((load<uint32_t>(record, 12) & (bitmap_tracks | bitmap_in_use)) == bitmap_tracks) {
                found_.tracking_flags.push_back(at + 12);
            }
            TRY(add_table(table, "a bitmap table", add_cluster));
            return Offset{load<uint32_t>(record, 20)} + load<uint16_t>(record, 18);
        };
        const Extent directory = header_.bitmap_directory;
        TRY(add({directory}, what));
        if (TRY(read_list<24>(directory.offset, header_.bitmaps, what, visit)) > directory.length) {
            complain(what, " is too short");
        }
        return {};
    }

    void merge() {
        std::vector<Part>& parts = found_.parts;
        std::ranges::sort(parts, {}, [](const Part& part) { return part.range.offset; });
        std::size_t last = 0;
        for (const Part& next : std::span(parts).subspan(1)) {
            Part& part = parts[last];
            if (next.range.offset >= end_of(part.range)) {
                parts[++last] = next;
            } else if (part.is_l2_table && next.is_l2_table) {
                part = {part.range, part.uses + next.uses, true, part.is_active || next.is_active,
                        part.is_sole || next.is_sole};
            } else {
                complain("two of its tables", " overlap");
                part.is_l2_table = false;
                part.range.length =
                    std::max(part.range.length, end_of(next.range) - part.range.offset);
            }
        }
        parts.resize(last + 1);
    }

    File& file_;
    const Header& header_;
    Inventory found_;
    Offset table_bytes_ = 0;
};

} // namespace

const Part* Inventory::find(Extent range) const {
    const auto found = std::ranges::partition_point(
        parts, [&](const Part& part) { return end_of(part.range) <= range.offset; });
    return found != parts.end() && found->range.offset < end_of(range) ? &*found : nullptr;
}

Explained<Inventory> take_inventory(File& file, const Header& header) {
    auto found = Search(file, header).run();
    if (!found) {
        return Refusal(found.error() == Error::no_memory
                           ? "the image has too many tables; `qemu-img convert -O qcow2` makes a "
                             "copy with larger clusters and no snapshots"
                           : "the image's tables can't be read");
    }
    return *std::move(found);
}

Result<void> outdate_bitmaps(File& file, const Inventory& inventory) {
    for (const Offset at : inventory.tracking_flags) {
        std::array<std::byte, 4> flags{};
        TRY(file.read(at, flags));
        store<uint32_t>(flags, 0, load<uint32_t>(flags, 0) | bitmap_in_use);
        TRY(file.write(at, flags));
    }
    return {};
}

} // namespace qcow2
