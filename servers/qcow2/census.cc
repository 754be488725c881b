#include "servers/qcow2/census.h"

#include "servers/qcow2/entry.h"

namespace qcow2 {
namespace {

// So many clusters are counted in one pass, which bounds the memory. The first pass reads all L2
// tables, and each later one only those that name some of its clusters.
constexpr Offset window = 1 << 22;
constexpr Offset max_passes = 64; // the bits of a word in `passes_`

struct Tally {
    static constexpr std::uint32_t most_uses = (1 << 29) - 1;

    std::uint32_t uses : 29;
    std::uint32_t is_structure : 1;
    std::uint32_t is_sole : 1;
    std::uint32_t is_unflagged : 1; // an active entry names it, and lacks the "sole" flag
};

class Counter {
public:
    Counter(File& file, const Header& header, const Inventory& inventory, bool repairs)
        : file_(file), header_(header), inventory_(inventory), repairs_(repairs),
          file_clusters_(round_up(file.size(), header.cluster_size()) >> header.cluster_bits),
          passes_(inventory.parts.size()) {}

    Result<Census> run() {
        if (header_.has_unknown_parts) {
            used_ = file_clusters_;
        }
        do {
            tallies_.assign(std::min(window, file_clusters_ - first_), {});
            TRY(count_uses());
            if (used_ > max_passes * window) {
                complain("it has too many clusters to be checked");
            }
            check_uses();
            TRY(compare_blocks());
            first_ += window;
        } while (first_ < used_ && found_.problem.empty());
        found_.end = used_ << header_.cluster_bits;
        return std::move(found_);
    }

private:
    void complain(std::string_view problem) {
        if (found_.problem.empty()) {
            found_.problem = problem;
        }
    }

    // Gives the passes that a range of the disk's belongs to.
    std::uint64_t count(Extent range, Tally more) {
        const Offset start = range.offset >> header_.cluster_bits;
        const Offset end = ((end_of(range) - 1) >> header_.cluster_bits) + 1;
        used_ = std::max(used_, end);
        for (Offset cluster = std::max(first_, start);
             cluster < std::min(end, first_ + tallies_.size()); ++cluster) {
            Tally& tally = tallies_[cluster - first_];
            if (tally.is_structure != 0) {
                complain("a cluster of the disk overlaps one of its tables");
            }
            tally.uses = std::min<std::uint32_t>(tally.uses + more.uses, Tally::most_uses);
            tally.is_structure |= more.is_structure;
            tally.is_sole |= more.is_sole;
            tally.is_unflagged |= more.is_unflagged;
        }
        return pass_of(start) | pass_of(end - 1);
    }

    static std::uint64_t pass_of(Offset cluster) {
        return std::uint64_t{1} << cluster / window % max_passes;
    }

    // How much of its storage must be there. Growing a file that lacks it would make up zeros.
    // `place` is the entry's, in its table.
    [[nodiscard]] Offset needed_of(const Entry& entry, Offset place) const {
        if (entry.is_compressed) {
            return entry.storage.length - std::min<Offset>(entry.storage.length - 1, 511);
        }
        const Offset subcluster = header_.cluster_size() >> Entry::subcluster_shift;
        // The file may end where the disk does. Any table may be the one that maps that place.
        const Offset start = place >> header_.entry_bits() << header_.cluster_bits;
        const Offset end = (header_.size - 1) % header_.span() + 1;
        const Offset most = start < end ? end - start : header_.cluster_size();
        return std::clamp<Offset>(std::bit_width(entry.present) * subcluster, 1, most);
    }

    void count_entries(ConstBytes entries, Offset place, const Inventory::Part& table,
                       std::uint64_t& passes) {
        for (std::size_t at = 0; at < entries.size(); at += 1U << header_.entry_bits()) {
            const auto entry = decode(header_, entries.subspan(at));
            if (!entry) {
                return complain("an L2 table has an impossible entry");
            }
            if (entry->storage.length == 0) {
                continue;
            }
            if (entry->storage.offset + needed_of(*entry, place + at) > file_.size()) {
                return complain("a cluster lies behind the end of the file, which is cut short");
            }
            passes |= count(entry->storage,
                            {table.uses, false, table.is_active && entry->is_sole,
                             table.is_active && !entry->is_sole && !entry->is_compressed});
        }
    }

    Result<void> count_uses() {
        for (const Inventory::Part& part : inventory_.parts) {
            count(part.range, {part.uses, true, part.is_sole, part.is_active && !part.is_sole});
        }
        for (std::size_t index = 0; index < passes_.size() && found_.problem.empty(); ++index) {
            const Inventory::Part& part = inventory_.parts[index];
            if (part.is_l2_table && (first_ == 0 || (passes_[index] & pass_of(first_)) != 0)) {
                TRY(read_in_pieces(file_, part.range, [&](Bytes entries, Offset done) {
                    count_entries(entries, done, part, passes_[index]);
                    return Result<void>();
                }));
            }
        }
        return {};
    }

    void check_uses() {
        const std::vector<Offset>& blocks = inventory_.refcount_blocks;
        const unsigned block_bits = std::countr_zero(header_.counts_per_block());
        const unsigned width = std::min(1U << header_.refcount_order, 32U);
        const Offset most = std::min<Offset>((Offset{1} << width) - 1, Tally::most_uses - 1);
        for (Offset cluster = first_; cluster < std::min(used_, first_ + tallies_.size());
             ++cluster) {
            const Tally tally = tallies_[cluster - first_];
            const Offset block = cluster >> block_bits;
            if (tally.uses == 0) {
                if (!header_.has_unknown_parts && found_.free.size() < max_free_runs) {
                    append(found_.free, {cluster << header_.cluster_bits, header_.cluster_size()});
                }
            } else if (tally.uses > (tally.is_sole != 0 ? 1 : most)) {
                complain("a cluster is shared, and is not marked so");
            } else if (block >= blocks.size() || blocks[block] == 0) {
                complain("a refcount block is missing");
            }
        }
    }

    // Says whether it has changed them.
    bool compare_counts(Bytes counts, Offset first) {
        bool has_changed = false;
        for (Offset index = 0; index < counts.size() * 8 >> header_.refcount_order; ++index) {
            const Offset place = first + index - first_;
            const Tally tally = place < tallies_.size() ? tallies_[place] : Tally{};
            const std::uint64_t stored = load_count(counts, index, header_.refcount_order);
            // A refcount of 1 would call for a flag that the entry lacks.
            const bool stays =
                header_.has_unknown_parts || (tally.uses == 1 && tally.is_unflagged != 0);
            if (stored == tally.uses || (stored > tally.uses && stays)) {
                continue;
            }
            if (stored < tally.uses && !header_.has(Header::dirty)) {
                complain("a refcount is too low");
            }
            store_count(counts, index, header_.refcount_order, tally.uses);
            has_changed = found_.needs_repair = true;
        }
        return has_changed;
    }

    // The last pass takes all that is left, since a power cut can leave counts behind the end.
    Result<void> compare_blocks() {
        const std::vector<Offset>& blocks = inventory_.refcount_blocks;
        const Offset per_block = header_.counts_per_block();
        const Offset end = first_ + window < used_ ? first_ + window : fs::max_offset;
        for (Offset block = first_ / per_block; block < blocks.size() && block * per_block < end;
             ++block) {
            if (blocks[block] == 0 || !found_.problem.empty()) {
                continue;
            }
            const Extent range{blocks[block], header_.cluster_size()};
            TRY(read_in_pieces(file_, range, [&](Bytes counts, Offset done) -> Result<void> {
                const Offset first = block * per_block + (done * 8 >> header_.refcount_order);
                const bool concerns =
                    first >= first_ && first < end && (first < used_ || !is_all_zeros(counts));
                if (concerns && compare_counts(counts, first) && repairs_) {
                    return file_.write(range.offset + done, counts);
                }
                return {};
            }));
        }
        return {};
    }

    File& file_;
    const Header& header_;
    const Inventory& inventory_;
    const bool repairs_;
    const Offset file_clusters_;
    std::vector<std::uint64_t> passes_; // for each of the inventory's parts
    Offset first_ = 0;                  // the cluster of tallies_[0]
    Offset used_ = 0; // how many clusters lie before the end of the last that is in use
    std::vector<Tally> tallies_;
    Census found_;
};

} // namespace

Result<Census> take_census(File& file, const Header& header, const Inventory& inventory,
                           bool repairs) {
    return Counter(file, header, inventory, repairs).run();
}

} // namespace qcow2
