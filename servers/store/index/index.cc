#include "servers/store/index/index.h"

#include "servers/store/index/builder.h"

namespace store {
namespace {

// Picks the newest record that a version sees, from the top and the runs, newest first. Those are
// not in the order of their stamps, since any run may cancel a record of any stamp.
class Choice {
public:
    explicit Choice(const Sight& sight) : sight_(sight) {}

    // The records of one source come newest first. Gives whether to offer the next.
    bool offer(const Record& record) {
        const Stamp stamp = record.key.stamp;
        if (!may_improve(stamp)) {
            return false;
        }
        if (!sight_.sees(stamp) || std::ranges::find(cancelled_, stamp) != cancelled_.end()) {
            return true;
        }
        if (!record.cancels) {
            best = record;
            is_final = stamp == sight_.newest();
        } else if (sight_.oldest() == sight_.newest()) {
            is_final = true;
        } else {
            cancelled_.push_back(stamp);
            return true;
        }
        return false;
    }
    [[nodiscard]] bool may_improve(Stamp stamp) const { return !best || stamp > best->key.stamp; }

    std::optional<Record> best;
    bool is_final = false;

private:
    const Sight& sight_;
    std::vector<Stamp> cancelled_;
};

} // namespace

bool Index::may_have(const Run& run, const KeyRange& range, std::uint64_t hash, bool may_read) {
    const Segment* segment = run.segment_from(range.first);
    if (segment == nullptr || range.last < segment->first || range.last < run.floor) {
        return false;
    }
    const auto summary =
        may_read ? shelf_.summary(run, *segment).value_or(nullptr) : segment->summary.lock();
    return !summary || summary->filter.may_have(hash);
}

bool Index::may_have(const Run& run, const KeyRange& range) {
    const Slot first = range.first.slot;
    if (first == range.last.slot) {
        return may_have(run, range, Filter::hash(first), true);
    }
    return first.object != range.last.slot.object || !Filter::has_directory_of(first) ||
           may_have(run, range, Filter::hash_directory(first.object), true);
}

Result<std::optional<Record>> Index::find(Slot slot, const Sight& sight, bool skips_top) {
    const Key first{slot, sight.newest()};
    const std::uint64_t hash = Filter::hash(slot);
    Choice choice(sight);
    auto change = skips_top ? top_.end() : top_.within_slot(first, hash);
    while (change != top_.end() && change->first.slot == slot && choice.offer(Top::at(change))) {
        ++change;
    }
    for (auto run = runs_.begin(); run != runs_.end() && !choice.is_final; ++run) {
        if (!may_have(*run, {first, last_key_of(slot)}, hash, true)) {
            continue;
        }
        const Segment& segment = *run->segment_from(first);
        if (segment.last.slot != slot && !choice.may_improve(segment.newest)) {
            continue;
        }
        const char* const earlier = choice.best ? choice.best->value.data() : nullptr;
        RunCursor cursor(shelf_, *run, last_key_of(slot), &sight);
        TRY(cursor.seek(first));
        while (cursor.record() != nullptr && choice.offer(*cursor.record())) {
            TRY(cursor.advance());
        }
        if (choice.best && choice.best->value.data() != earlier) {
            found_ = cursor.leaves();
        }
    }
    return choice.best;
}

Result<void> Index::scan(const KeyRange& range, const Sight* sight, const Visitor& visit) {
    const auto walk = [&]() -> Result<void> {
        MergingCursor older;
        for (const Run& run : runs_) {
            if (may_have(run, range)) {
                TRY(older.add({shelf_, run, range.last, sight}, range.first));
            }
        }
        for (auto change = top_.from(range.first);;) {
            const Record* const old = older.record();
            const bool is_new = change != top_.end() && !(range.last < change->first) &&
                                (old == nullptr || !(old->key < change->first));
            if (!is_new && old == nullptr) {
                return {};
            }
            const Record record = is_new ? Top::at(change++) : *old;
            if (!record.cancels && !TRY(visit(record))) {
                return {};
            }
            if (old != nullptr && old->key == record.key) {
                TRY(older.advance());
            }
        }
    };
    ++scans_;
    const Result<void> walked = walk();
    --scans_;
    return walked;
}

bool Index::can_scan_within(const KeyRange& range, std::uint64_t leaves) {
    for (const Run& run : runs_) {
        const Segment* segment = may_have(run, range) ? run.segment_from(range.first) : nullptr;
        for (; segment != nullptr && segment != std::to_address(run.segments.end()) &&
               !(range.last < segment->first);
             ++segment) {
            const auto summary = segment->summary.lock();
            if (!summary) {
                return false;
            }
            const std::uint32_t last = leaf_for(*segment, *summary, range.last);
            for (auto leaf = leaf_for(*segment, *summary, range.first); leaf <= last; ++leaf) {
                if (!shelf_.has_leaf(*summary, leaf) && leaves-- == 0) {
                    return false;
                }
            }
        }
    }
    return true;
}

bool Index::replay(std::string_view changes) {
    while (Record::starts(changes)) {
        const Record record = Record::at(&changes.front());
        change(record);
        changes.remove_prefix(record.size());
    }
    std::string known;
    take_changes(known);
    return changes.empty();
}

bool Index::cancels_nothing(const Record& record, std::span<const Run> older) {
    return record.cancels && std::ranges::none_of(older, [&](const Run& run) {
               return may_have(run, {record.key, record.key}, Filter::hash(record.key.slot), false);
           });
}

Result<void> Index::spill() {
    Run run{.number = ++last_run_, .floor = {}, .segments = {}};
    for (auto change = top_.from({}); change != top_.end();) {
        // Two records of any size may each leave a leaf half empty.
        Builder builder(std::min<std::size_t>(segment_leaves_, 2 * blocks_for(top_.bytes()) + 1));
        while (change != top_.end() &&
               (cancels_nothing(Top::at(change), runs_) || builder.add(Top::at(change)))) {
            ++change;
        }
        if (!builder.empty()) {
            run.segments.push_back(TRY(std::move(builder).write(shelf_, room_)));
        }
    }
    if (!run.segments.empty()) {
        runs_.insert(runs_.begin(), std::move(run));
    }
    top_.clear();
    plan_merge();
    return {};
}

void Index::pack(Packer& packer) const {
    packer.put(last_run_);
    packer.put_count(runs_.size());
    for (const Run& run : runs_) {
        store::pack(packer, run);
    }
}

void Index::unpack(Unpacker& unpacker, Span heap) {
    last_run_ = unpacker.take<std::uint64_t>();
    std::size_t inputs = 0;
    for (std::size_t left = unpacker.take_count(sizeof(Key)); left != 0; --left) {
        const Run& run = runs_.emplace_back(unpack_run(unpacker, heap));
        unpacker.require(run.inputs < left && (inputs == 0 || run.inputs == 0));
        inputs = inputs != 0 ? inputs - 1 : run.inputs;
    }
    if (unpacker.is_sound()) {
        plan_merge();
    }
}

void Index::fetch_summaries() {
    for (const Run& run : runs_) {
        for (const Segment& segment : run.segments) {
            if (!shelf_.has_room_for(segment)) {
                return;
            }
            static_cast<void>(shelf_.summary(run, segment)); // It has told of any damage.
        }
    }
}

} // namespace store
