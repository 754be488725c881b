#include "servers/store/history/changes.h"

namespace store {
namespace {

Result<std::string> value_at(Branch& branch, Slot slot) {
    const std::optional<Record> record = TRY(branch.find(slot));
    return record ? std::string(record->value) : std::string();
}

Result<bool> differ_at(Branch& one, Branch& other, Slot slot) {
    one.store().environment().note_progress();
    return slot.object != orphans && is_versioned(slot) &&
           TRY(value_at(one, slot)) != TRY(value_at(other, slot)) &&
           !TRY(one.find({orphans, slot.object})) && !TRY(other.find({orphans, slot.object}));
}

// `visit` says whether to go on. It may get a slot more than once.
Result<void> visit_changes(Branch& one, Branch& other,
                           const std::function<Result<bool>(Slot)>& visit) {
    Store& store = one.store();
    const auto ranges = store.lineage().between(one.stamp(), other.stamp());
    bool goes_on = true;
    for (const KeyRange& range : ranges.value_or(std::vector<KeyRange>())) {
        TRY(store.index().scan(range, nullptr, [&](const Record& change) -> Result<bool> {
            const Slot slot = changed_by(change.key);
            return goes_on = !TRY(differ_at(one, other, slot)) || TRY(visit(slot));
        }));
        if (!goes_on) {
            break;
        }
    }
    return {};
}

} // namespace

bool are_related(const Branch& one, const Branch& other) {
    return one.store().lineage().between(one.stamp(), other.stamp()).has_value();
}

Result<std::vector<Slot>> changed_slots(Branch& one, Branch& other, Allowance& allowance) {
    std::vector<Slot> slots;
    TRY(visit_changes(one, other, [&](Slot slot) -> Result<bool> {
        TRY(allowance.take(sizeof slot));
        slots.push_back(slot);
        return true;
    }));
    sort_uniquely(slots);
    return slots;
}

Result<bool> have_same_records(Store& store, const Version& one, const Version& other) {
    Branch first(store, one);
    Branch second(store, other);
    bool are_same = are_related(first, second);
    TRY(visit_changes(first, second,
                      [&](Slot /*slot*/) { return Result<bool>(are_same = false); }));
    return are_same;
}

} // namespace store
