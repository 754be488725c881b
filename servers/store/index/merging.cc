// Merging, in steps of one segment, so that no call waits long.
//
// A merge's output stands in the list of runs from the start, just before its inputs. Each step
// adds a segment to it, and raises the inputs' floor to the first key that it has not taken. So the
// list is a whole index after every step, and it is all that a merge needs to go on after a mount.
//
// Runs are merged when those before one are together seven times its size, so a record is rewritten
// each time that the index grows eightfold. Filters make so many runs cheap to search. For a run of
// less than a segment, which is cheap to rewrite, twice its size is enough. Several merges may be
// under way. The newest, which is the smallest, goes first, and steps come often enough for the
// rest.
#include "servers/store/index/builder.h"
#include "servers/store/index/index.h"

namespace store {
namespace {

constexpr std::uint64_t small_ratio = 2;
constexpr std::uint64_t large_ratio = 7;
constexpr std::size_t least_steps_per_spill = 8;
constexpr std::size_t least_waste = 256; // records

} // namespace

bool Index::is_merging() const {
    return std::ranges::any_of(runs_, [](const Run& run) { return run.inputs != 0; });
}

bool Index::is_wasteful() const {
    std::size_t records = top_.records();
    std::size_t cancelling = top_.cancelling();
    for (const Run& run : runs_) {
        for (const Segment& segment : run.segments) {
            records += segment.records;
            cancelling += segment.cancelling;
        }
    }
    return !runs_.empty() && cancelling >= least_waste && cancelling * 4 > records;
}

void Index::start_merge(std::size_t inputs) {
    runs_.insert(runs_.begin(), {++last_run_, {}, static_cast<std::uint32_t>(inputs), {}});
}

void Index::merge_all() {
    if (!runs_.empty() && !is_merging()) {
        start_merge(runs_.size());
    }
    plan_merge();
}

void Index::plan_merge() {
    std::size_t inputs = 0;
    std::uint64_t newer = 0;
    for (std::size_t index = 0; index < runs_.size() && runs_[index].inputs == 0; ++index) {
        const std::uint64_t leaves = runs_[index].leaves();
        const std::uint64_t ratio = leaves < segment_leaves_ ? small_ratio : large_ratio;
        inputs = index != 0 && newer >= ratio * leaves ? index + 1 : inputs;
        newer += leaves;
    }
    if (runs_.size() > 1 && !is_merging() && is_wasteful()) {
        inputs = runs_.size();
    }
    if (inputs != 0) {
        start_merge(inputs);
    }
    const std::size_t steps = std::max(least_steps_per_spill, runs_.size());
    step_interval_ = is_merging() ? segment_leaves_ * block_size / steps : SIZE_MAX;
}

void Index::drop_merged(Run& run, const Key& floor) {
    run.floor = floor;
    const auto kept = std::ranges::partition_point(
        run.segments, [&](const Segment& segment) { return segment.last < floor; });
    for (const Segment& segment : std::span(run.segments.begin(), kept)) {
        shelf_.forget(segment);
        for (const Span& span : segment.spans) {
            room_.release_from_index(span);
        }
    }
    run.segments.erase(run.segments.begin(), kept);
    // Otherwise a merge of many runs would need a spare segment for each.
    const auto summary = run.segments.empty() ? nullptr : run.segments.front().summary.lock();
    if (!summary) {
        return;
    }
    Segment& segment = run.segments.front();
    for (const auto leaf = leaf_for(segment, *summary, floor); segment.merged_leaves < leaf;) {
        Span& span = segment.spans.front();
        const std::uint64_t count =
            std::min<std::uint64_t>(span.count, leaf - segment.merged_leaves);
        room_.release_from_index({span.start, count});
        segment.merged_leaves += count;
        span = {span.start + count, span.count - count};
        if (span.count == 0) {
            segment.spans.erase(segment.spans.begin());
        }
    }
}

Result<void> Index::merge_step() {
    put_bytes_ = 0;
    const auto output = std::ranges::find_if(runs_, [](const Run& run) { return run.inputs != 0; });
    if (output == runs_.end()) {
        return {};
    }
    const std::span inputs(output + 1, output->inputs);
    const std::span older(output + 1 + output->inputs, runs_.end());
    std::uint64_t leaves = 1;
    for (const Run& run : inputs) {
        leaves += run.leaves();
    }
    MergingCursor cursor;
    for (const Run& run : inputs) {
        // One request for each, if their keys are spread alike.
        const std::uint32_t share = segment_leaves_ * run.leaves() / leaves * 9 / 8 + 2;
        TRY(cursor.add({shelf_, run, last_key, nullptr, share}, run.floor));
    }
    Builder builder(std::min<std::uint64_t>(segment_leaves_, 2 * leaves));
    for (std::size_t taken = 0; taken < 2 * segment_leaves_ * block_size;) {
        const Record* const record = cursor.record();
        if (record == nullptr || !(cancels_nothing(*record, older) || builder.add(*record))) {
            break;
        }
        taken += record->size();
        TRY(cursor.advance());
    }
    if (!builder.empty()) {
        output->segments.push_back(TRY(std::move(builder).write(shelf_, room_)));
    }
    const bool is_done = cursor.record() == nullptr;
    const Key floor = is_done ? last_key : cursor.record()->key;
    for (Run& run : inputs) {
        drop_merged(run, floor);
    }
    if (is_done) {
        const auto end = output + 1 + std::exchange(output->inputs, 0);
        runs_.erase(output->segments.empty() ? output : output + 1, end);
        plan_merge();
    }
    return {};
}

} // namespace store
