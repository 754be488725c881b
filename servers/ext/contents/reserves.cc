// Storage behind a file's end. It is set aside in memory only, and mapped as it is taken in, so a
// power cut leaves nothing of it to free. Meanwhile the file is an orphan, and ends on the device
// with its last whole block, so that no recovery leaves old bytes behind its end.
#include <protocol/capability.h>

#include "servers/ext/contents/contents.h"

namespace ext {
namespace {

constexpr Block longest_run = 16384; // a whole number of clusters, and within any extent

} // namespace

class Contents::Tail final : public volume::Reserve {
public:
    Tail(Contents& contents, Node& file)
        : contents_(contents), store_(contents.store_), file_(file) {
        file.reserve = &runs_;
        store_.orphans.add(file);
    }

    // It may end sooner.
    Result<void> extend(Block first, Block end) {
        while (first < end && runs_.size() + 1 < protocol::max_extents) {
            TRY(contents_.end_step()); // The search writes the bitmap of a group that had none.
            const Block stop = std::min(end, (first + longest_run) & ~store_.cluster_mask);
            const Block goal = runs_.empty() ? 0 : runs_.back().at + runs_.back().count;
            const Run run = TRY(store_.map.plan(file_, {first, stop - first}, goal));
            runs_.push_back(run);
            store_.groups.set_aside(aside_.emplace_back(store_.clusters_of({run.at, run.count})));
            first = run.end();
        }
        return {};
    }

    Result<void> take_in(Offset size) override {
        const Block end = store_.blocks_in(size);
        while (!runs_.empty() && runs_.front().first < end) {
            TRY(contents_.end_step());
            const Run part = runs_.front().from(runs_.front().first, end);
            TRY(store_.map.claim(file_, part));
            file_.has_dirty_tail = true;
            store_.inodes.set_size(file_, std::min(size, part.end() << store_.block_bits));
            runs_.front() = runs_.front().from(part.end());
            if (runs_.front().count == 0) {
                runs_.erase(runs_.begin());
            }
        }
        store_.inodes.set_size(file_, size);
        return {};
    }

    Result<void> release() override {
        file_.reserve = nullptr;
        for (const Span& span : aside_) {
            store_.groups.put_back(span);
        }
        store_.orphans.remove_if_named(file_);
        if (!std::exchange(file_.has_dirty_tail, false)) {
            return {};
        }
        store_.inodes.change(file_);
        return contents_.clear_tail(file_);
    }

private:
    Contents& contents_;
    Store& store_;
    Node& file_;
    std::vector<Run> runs_; // what is not mapped yet
    std::vector<Span> aside_;
};

// Only for the usual file, whose blocks end where its bytes do. Others grow through write().
Result<std::unique_ptr<volume::Reserve>> Contents::reserve(Node& file, Offset end) {
    if (file.is_inline() || file.has(EXT2_IMMUTABLE_FL | EXT2_APPEND_FL) || end > limit_of(file) ||
        store_.cluster_mask >= longest_run) {
        return fail(Error::not_supported);
    }
    const Block first = store_.blocks_in(file.size());
    const Block last_block = file.size() >> store_.block_bits;
    if (last_block != first && !TRY(store_.map.find(file, last_block)).is_stored()) {
        return fail(Error::not_supported);
    }
    for (Block logical = first; logical < store_.blocks_in(end);) {
        const Run run = TRY(store_.map.find(file, logical));
        TRY(run.is_hole() ? Result<void>() : fail(Error::not_supported));
        logical = run.end();
    }
    TRY(prepare_growth(file, 0));
    TRY(make_room(store_.clusters_for(end - file.size()) + Groups::spare));
    auto tail = std::make_unique<Tail>(*this, file);
    if (const Result<void> extended = tail->extend(first, store_.blocks_in(end)); !extended) {
        TRY(tail->release());
        return fail(extended.error());
    }
    return tail;
}

} // namespace ext
