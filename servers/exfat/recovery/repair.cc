#include "servers/exfat/recovery/repair.h"

#include "servers/exfat/recovery/survey.h"

namespace exfat {
namespace {

using Standing = WriteBack::Standing;

Result<void> erase_each(WriteBack& write_back, std::span<const Offset> positions) {
    for (const Offset position : positions) {
        TRY(write_back.begin_change());
        TRY(write_back.erase_slots(position, 1));
    }
    return write_back.commit();
}

// Once its clusters were taken for a new file, a phantom could pass for their owner after a cut.
Result<void> start(Store& store, Standing standing, std::uint64_t lost = 0) {
    TRY(store.write_back.start(standing, lost));
    return erase_each(store.write_back, std::exchange(store.ownership.phantoms, {}));
}

// The old name goes, with its primary first, before the new one loses its mark.
Result<void> finish_move(Store& store, const Leftovers& found) {
    WriteBack& write_back = store.write_back;
    if (!found.old_name.empty()) {
        TRY(erase_each(write_back, std::span(found.old_name).first(1)));
        TRY(erase_each(write_back, std::span(found.old_name).subspan(1)));
        store.ownership.old_name = 0;
    }
    for (const auto& [position, unmarked] : found.marked) {
        TRY(write_back.begin_change());
        TRY(write_back.put_slots(position, {&unmarked, 1}));
    }
    return {};
}

Result<void> repair(Store& store, const Leftovers& found, std::uint64_t lost) {
    WriteBack& write_back = store.write_back;
    TRY(start(store, Standing::tidy, lost));
    TRY(finish_move(store, found));
    for (const Cluster last : found.loose_ends) {
        TRY(store.table.link({last, 1}, end_of_chain));
    }
    TRY(erase_each(write_back, found.strays));
    TRY(store.health.vital(for_each_lost(store, [&](Cluster cluster) {
        write_back.release({cluster, 1});
        return true;
    })));
    return write_back.stop();
}

} // namespace

void recover(Store& store, bool read_only) {
    const Leftovers found = survey(store);
    if (!store.ownership.sound) {
        return;
    }
    const std::uint64_t allowance = store.marks.allowance(store.bitmap.taken().count());
    const std::uint64_t lost =
        store.marks.is_signed() ? count_lost(store, allowance).value_or(UINT64_MAX) : UINT64_MAX;
    std::string message = "the volume was not cleanly unmounted";
    if (lost > allowance) {
        message += "; whatever was being written to it is kept, for fsck.exfat or --salvage to "
                   "recover";
        if (!read_only && !found.marked.empty() &&
            !(start(store, Standing::left_dirty) && finish_move(store, found) &&
              store.write_back.stop())) {
            return;
        }
    } else if (!read_only) {
        if (!repair(store, found, lost)) {
            return;
        }
        message += ", and was repaired; clusters freed: " + std::to_string(lost);
    }
    if (!read_only && !found.old_name.empty()) {
        message += "; a rename was finished";
    }
    store.environment.note_leftovers(message);
}

// A write to a shared cluster would change another file, or a directory, behind every rule above.
// A cluster that is in use but marked free would become shared.
Result<void> start_changing(Store& store) {
    Ownership& ownership = store.ownership;
    if (ownership.depth != Ownership::Depth::all) {
        survey(store);
    }
    if (store.health.damaged()) {
        return fail(Error::read_only);
    }
    ownership.claimed = {};
    if (store.marks.is_dirty()) {
        return start(store, Standing::left_dirty);
    }
    return start(store,
                 ownership.has_lost || !store.marks.can_sign() ? Standing::untidy : Standing::tidy);
}

} // namespace exfat
