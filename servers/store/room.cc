// Keeping room for commits and merges, so that a full volume can still delete.
//
// A *unit* is the most that one commit or one step of a merge writes. What may go on depends on how
// many units would be spare once all that is in memory were written:
//
//   6   Users are told of what is free beyond this. The next unit is a margin, so that a write
//       which was promised room has it although the index has grown meanwhile.
//   5   Whatever makes the volume fuller stops.
//   3   Other changes stop, since even an erasure is a record. First, though, all runs are merged
//       into one, which frees what was erased or replaced.
//   2   Removing a version stops, and so does its sweep.
#include "servers/store/store.h"

namespace store {
namespace {

constexpr std::uint64_t units_unreported = 6;
constexpr std::uint64_t units_for_growth = 5;
constexpr std::uint64_t units_for_change = 3;
constexpr std::uint64_t units_for_sweep = 2;
// For the largest extended attribute, the nodes that wait, and the summaries of small runs.
constexpr std::uint64_t slack_blocks = 28;

std::uint64_t beyond(std::uint64_t amount, std::uint64_t floor) {
    return amount - std::min(amount, floor);
}

// As a run, with its summary, and leaves that are not quite full.
std::uint64_t blocks_as_run(std::size_t bytes) {
    return (bytes + bytes / 4) / block_size;
}

} // namespace

void Store::renew_unit(std::size_t manifest_bytes) {
    unit_ = segment_leaves_ * 5 / 4 + 2 * blocks_for_chain(manifest_bytes) + slack_blocks;
}

std::uint64_t Store::spare_blocks() const {
    return beyond(space_.free_blocks(), blocks_as_run(index_.top_bytes() + space_.changed_bytes()));
}

std::uint64_t Store::total_blocks() const {
    return beyond(space_.all_blocks(), units_unreported * unit_);
}

std::uint64_t Store::free_blocks() const {
    return beyond(spare_blocks(), units_unreported * unit_);
}

Result<void> Store::check_room(std::size_t bytes) const {
    return spare_blocks() > units_for_growth * unit_ + blocks_as_run(bytes) ? Result<void>()
                                                                            : fail(Error::no_space);
}

// It may outgrow a segment only while there would be room for it in leaves that are half empty.
bool Store::is_top_full(std::uint64_t blocks_wanted) const {
    const std::size_t bytes = index_.top_bytes();
    return bytes >= segment_leaves_ * block_size * 7 / 8 &&
           (index_.top_memory() >= most_top_memory_ ||
            spare_blocks() < blocks_wanted + space_.waiting_blocks() + units_unreported * unit_ +
                                 blocks_for(bytes));
}

// Commits if memory holds too much, or if too few of the free blocks can be had without that.
Result<void> Store::keep_up(std::uint64_t blocks_wanted) {
    mount_.environment.note_progress();
    if (is_top_full(blocks_wanted)) {
        return commit(Spill::always);
    }
    const std::uint64_t waiting = space_.waiting_blocks();
    if (waiting != 0 && beyond(spare_blocks(), waiting) < blocks_wanted + units_for_sweep * unit_) {
        return space_.waits_for_manifest() ? commit_with_manifest() : commit();
    }
    return space_.changed_bytes() > segment_leaves_ * block_size / 4 ? commit() : Result<void>();
}

// Damage or an error in reading only stops the merge. What the index holds is unchanged.
Result<void> Store::merge_step() {
    TRY(keep_up());
    return index_.merge_step();
}

Result<void> Store::reclaim(std::uint64_t blocks_wanted, bool compacts) {
    while (spare_blocks() < blocks_wanted) {
        if (records_.has_sweeps() && spare_blocks() > units_for_sweep * unit_) {
            TRY(keep_up());
            TRY(records_.sweep_step());
        } else if (index_.is_merging()) {
            TRY(merge_step());
        } else if (index_.is_wasteful() ||
                   (compacts && index_.runs().size() + (index_.top_bytes() != 0 ? 1 : 0) > 1)) {
            TRY(commit(Spill::always));
            index_.merge_all();
        } else {
            break;
        }
    }
    return {};
}

Result<void> Store::prepare_room(bool frees) {
    if (const std::uint64_t ample = units_unreported * unit_; spare_blocks() < ample) [[unlikely]] {
        const std::uint64_t needed = (frees ? units_for_sweep : units_for_change) * unit_;
        TRY(reclaim(ample - unit_ / 2, false));
        if (spare_blocks() <= needed) {
            TRY(reclaim(needed + unit_, true));
        }
        if (spare_blocks() <= needed) {
            return fail(Error::no_space);
        }
    }
    if (index_.is_step_due()) [[unlikely]] {
        TRY(merge_step());
    }
    return keep_up();
}

Result<void> Store::pause() {
    return prepare_room(false);
}

Result<std::uint64_t> Store::make_room(std::uint64_t count, bool moves) {
    const std::uint64_t floor = (moves ? units_for_change + 1 : units_for_growth) * unit_;
    if (spare_blocks() < floor + count) [[unlikely]] {
        TRY(reclaim(floor + count, false));
        count = std::min(count, beyond(spare_blocks(), floor));
    }
    TRY(keep_up(count));
    return count;
}

Result<bool> Store::tidy() {
    constexpr int sweep_steps = 16; // about as long as a step of a merge
    TRY(check_writable());
    if (!records_.has_sweeps() && !index_.is_merging() && !index_.is_wasteful()) {
        return false;
    }
    TRY(begin_change(true));
    if (records_.has_sweeps()) {
        for (int step = 0; step < sweep_steps && records_.has_sweeps(); ++step) {
            TRY(records_.sweep_step());
            TRY(prepare_room(true));
        }
        note_manifest_changed();
    } else if (index_.is_merging()) {
        TRY(merge_step());
    } else if (index_.is_wasteful()) { // Making room may have done all that was to do.
        TRY(commit(Spill::always));
        index_.merge_all();
    }
    return true;
}

} // namespace store
