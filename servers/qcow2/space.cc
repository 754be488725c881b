#include "servers/qcow2/space.h"

#include "servers/qcow2/entry.h"

namespace qcow2 {
namespace {

constexpr Offset most_growth_ahead = 8 * mib;
constexpr std::size_t max_changed_pages = 512;
constexpr std::size_t max_releases = 16384;

} // namespace

Space::Space(File& file, Header& header, Tables& tables, block::Health& health,
             const Census& census)
    : file_(file), header_(header), tables_(tables), health_(health), end_(census.end),
      zeros_from_(file.size()) {
    for (const Extent& run : census.free) {
        free_.emplace(run.offset, end_of(run));
    }
}

Result<void> Space::lengthen(Offset length) {
    const Result<void> grown = file_.size() >= length ? Result<void>() : file_.resize(length);
    return grown || grown.error() == Error::input_output ? grown : fail(Error::no_space);
}

// What was grown ahead goes even where nothing that was ever written can.
void Space::trim() {
    if (file_.size() <= end_ || file_.size() == stubborn_size_) {
        return;
    }
    if (file_.resize(end_)) {
        zeros_from_ = end_;
    } else if (file_.size() <= zeros_from_ || file_.resize(std::max(zeros_from_, end_))) {
        stubborn_size_ = file_.size();
    }
}

// The first free clusters. The more a writer has taken, the further the file grows ahead of it.
Result<Run> Space::cut(Offset length) {
    if (!free_.empty()) {
        const auto [start, end] = *free_.begin();
        free_.erase(start);
        if (length < end - start) {
            free_.emplace(start + length, end);
        }
        return Run{{start, std::min(length, end - start)}};
    }
    if (file_.size() < end_ + length &&
        !lengthen(end_ + length + std::min(taken_, most_growth_ahead)) &&
        (taken_ == 0 || !lengthen(end_ + length))) {
        TRY(lengthen(end_ + header_.cluster_size()));
        length = round_down(file_.size() - end_, header_.cluster_size());
    }
    const Run run{{end_, length}, end_ >= zeros_from_};
    end_ += length;
    taken_ += length;
    zeros_from_ = std::max(zeros_from_, end_);
    return run;
}

void Space::give_back(Extent run) {
    Offset start = run.offset;
    Offset end = end_of(run);
    if (const auto next = free_.extract(end)) {
        end = next.mapped();
    }
    if (auto before = free_.lower_bound(start);
        before != free_.begin() && (--before)->second == start) {
        start = before->first;
        free_.erase(before);
    }
    if (end == end_) {
        end_ = start;
    } else if (free_.size() < max_free_runs) {
        free_.emplace(start, end);
    }
}

Result<Run> Space::take(Offset length) {
    const Offset block_span = header_.counts_per_block() << header_.cluster_bits;
    for (;;) {
        const Offset first = free_.empty() ? end_ : free_.begin()->first;
        const Offset entry = header_.refcount_table.offset + 8 * block_index(first);
        if (entry >= end_of(header_.refcount_table)) {
            TRY(grow_table());
        } else if (TRY(tables_.get(entry)) == 0) {
            TRY(add_block(entry));
        } else {
            return cut(std::min(length, block_span - first % block_span));
        }
    }
}

Result<void> Space::clear(Run run) {
    tables_.forget(run);
    return run.is_zeroed ? Result<void>() : block::write_zeros(file_, run.offset, run.length);
}

Result<Offset> Space::make_table(Offset original) {
    const Run run = TRY(take(header_.cluster_size()));
    tables_.forget(run);
    const Result<void> filled =
        original != 0 ? copy(file_, {original, run.length}, run.offset) : clear(run);
    if (!filled) {
        give_back(run);
        return fail(filled.error());
    }
    TRY(claim(run));
    return run.offset;
}

// Sets the cluster's refcount to 1, or lowers it. Gives the new one.
Result<std::uint64_t> Space::recount(Offset cluster, bool is_claimed) {
    const unsigned order = header_.refcount_order;
    const Offset block = TRY(tables_.get(header_.refcount_table.offset + 8 * block_index(cluster)));
    const Offset bit = (cluster >> header_.cluster_bits) % header_.counts_per_block() << order;
    const Bytes counts = TRY(tables_.edit(block + bit / 8, Stage::counts));
    const Offset index = bit % 8 >> order;
    const std::uint64_t count = is_claimed ? 1 : load_count(counts, index, order) - 1;
    store_count(counts, index, order, count);
    return count;
}

Result<void> Space::claim(Extent run) {
    for (Offset at = run.offset; at < end_of(run); at += header_.cluster_size()) {
        TRY(recount(at, true));
    }
    return {};
}

// It goes in the first free cluster, which is among those that it counts.
Result<void> Space::add_block(Offset entry) {
    const Run block = TRY(cut(header_.cluster_size()));
    if (const Result<void> cleared = clear(block); !cleared) {
        give_back(block);
        return cleared;
    }
    TRY(health_.vital(tables_.set(entry, block.offset, Stage::blocks)));
    return health_.vital(claim(block));
}

// A larger table goes at the end of the file, behind the new blocks that count both.
Result<void> Space::grow_table() {
    TRY(commit());
    const Extent old_table = header_.refcount_table;
    const Offset cluster = header_.cluster_size();
    if (8 * block_index(end_) < old_table.length) {
        return {}; // the commit has freed the last clusters
    }
    Offset blocks = 1;
    Offset length = std::min(2 * old_table.length, max_refcount_table);
    for (;;) {
        const Offset last = block_index(end_ + blocks * cluster + length - 1);
        if (last >= block_index(end_) + blocks) {
            ++blocks;
        } else if (8 * last >= length) {
            length = round_up(8 * last + 8, cluster);
        } else {
            break;
        }
    }
    const Run area{{end_, blocks * cluster + length}, end_ >= zeros_from_};
    TRY(length <= max_refcount_table ? lengthen(end_of(area)) : fail(Error::no_space));
    zeros_from_ = std::max(zeros_from_, end_of(area));
    header_.refcount_table = {end_of(area) - length, length};
    if (const Result<void> filled = fill_table(old_table, area, blocks); !filled) {
        tables_.forget(area);
        header_.refcount_table = old_table;
        return filled;
    }
    end_ = end_of(area);
    TRY(flush());
    TRY(health_.vital(update_header(file_, header_)));
    release(old_table);
    return flush();
}

// Until the header names it, nothing depends on it. So all of it is one stage.
Result<void> Space::fill_table(Extent old_table, Run area, Offset blocks) {
    const Offset table = header_.refcount_table.offset;
    TRY(clear(area));
    TRY(copy(file_, old_table, table));
    for (Offset block = 0; block < blocks; ++block) {
        TRY(tables_.set(table + 8 * (block_index(area.offset) + block),
                        area.offset + (block << header_.cluster_bits), Stage::counts));
    }
    TRY(claim(area));
    return tables_.write_out(Stage::counts);
}

Result<void> Space::commit() {
    if (health_.failed()) {
        return fail(Error::input_output);
    }
    trim();
    taken_ = 0;
    TRY(tables_.write_out(Stage::counts));
    for (const Stage stage : {Stage::blocks, Stage::mapping}) {
        if (tables_.has_changes(stage)) {
            TRY(flush());
            TRY(tables_.write_out(stage));
        }
    }
    TRY(flush());
    const Offset cluster = header_.cluster_size();
    for (const Extent& range : std::exchange(releases_, {})) {
        for (Offset at = round_down(range.offset, cluster); at < end_of(range); at += cluster) {
            if (TRY(recount(at, false)) == 0) {
                give_back({at, cluster});
            }
        }
    }
    trim();
    return tables_.write_out(Stage::counts);
}

Result<void> Space::commit_if_due() {
    const bool is_due =
        tables_.changed_pages() >= max_changed_pages || releases_.size() >= max_releases;
    return is_due ? commit() : Result<void>();
}

} // namespace qcow2
