#include "servers/store/index/cursor.h"

namespace store {
namespace {

constexpr std::uint32_t most_leaves_ahead = 32;

} // namespace

std::uint32_t leaf_for(const Segment& segment, const Summary& summary, const Key& key) {
    const auto behind = std::ranges::partition_point(
        summary.fences, [&](const Fence& fence) { return !(key < fence.first); });
    return std::max<std::uint32_t>(behind - summary.fences.begin(), segment.merged_leaves + 1) - 1;
}

// Leaves `segment_` null if no segment from this one on has anything in the range.
Result<void> RunCursor::open_segment(const Segment* segment) {
    segment_ = nullptr;
    leaves_ = nullptr;
    const Segment* const end = run_->segments.data() + run_->segments.size();
    for (; segment != nullptr && segment != end && !(last_ < segment->first); ++segment) {
        if (auto summary = shelf_->summary(*run_, *segment)) {
            summary_ = *std::move(summary);
            segment_ = segment;
            break;
        } else if (!can_do_without(segment->presence)) {
            return fail(summary.error());
        }
    }
    return {};
}

// A walk that goes on reads ever further ahead, but never behind its range.
std::uint32_t RunCursor::leaves_wanted() {
    const std::uint32_t wanted = bulk_ != 0 ? bulk_ : ahead_;
    ahead_ = std::min(ahead_ * 8, most_leaves_ahead);
    return wanted == 1 ? 1 : std::min(wanted, leaf_for(*segment_, *summary_, last_) + 1 - leaf_);
}

Result<void> RunCursor::enter(std::uint32_t leaf) {
    at_ = nullptr;
    for (leaf_ = leaf; segment_ != nullptr;) {
        if (leaf_ == segment_->leaves) {
            TRY(open_segment(segment_ + 1));
            leaf_ = segment_ != nullptr ? segment_->merged_leaves : 0;
            continue;
        }
        const Fence& fence = summary_->fences[leaf_];
        if (last_ < fence.first) {
            break;
        }
        if (!leaves_ || !leaves_->has(leaf_)) {
            const std::uint32_t count = leaves_wanted();
            auto leaves = bulk_ != 0
                              ? shelf_->read_leaves(*run_, *segment_, *summary_, leaf_, count)
                              : shelf_->leaf(*run_, *segment_, *summary_, leaf_, count);
            if (!leaves && can_do_without(fence.presence)) {
                ++leaf_;
                continue;
            }
            leaves_ = TRY(std::move(leaves));
        }
        at_ = leaves_->at(leaf_);
        end_ = at_ + fence.bytes;
        return take_record();
    }
    return {};
}

Result<void> RunCursor::seek(Key key) {
    key = std::max(key, run_->floor);
    at_ = nullptr;
    if (last_ < key) {
        return {};
    }
    TRY(open_segment(run_->segment_from(key)));
    if (segment_ != nullptr) {
        TRY(enter(leaf_for(*segment_, *summary_, key)));
    }
    while (at_ != nullptr && record_.key < key) {
        const char* at = at_;
        while (at != end_ && load<Key>(at) < key) {
            at += Record::at(at).size();
        }
        TRY(move_to(at));
    }
    return {};
}

void MergingCursor::choose() {
    least_ = 0;
    for (std::size_t index = 1; index < cursors_.size(); ++index) {
        if (cursors_[index].record()->key < cursors_[least_].record()->key) {
            least_ = index;
        }
    }
}

Result<void> MergingCursor::add(RunCursor cursor, const Key& first) {
    TRY(cursor.seek(first));
    if (cursor.record() != nullptr) {
        cursors_.push_back(std::move(cursor));
        choose();
    }
    return {};
}

Result<void> MergingCursor::advance() {
    const Key key = record()->key;
    for (auto cursor = cursors_.begin() + least_; cursor != cursors_.end();) {
        if (cursor->record()->key == key) {
            TRY(cursor->advance());
        }
        cursor = cursor->record() != nullptr ? cursor + 1 : cursors_.erase(cursor);
    }
    choose();
    return {};
}

} // namespace store
