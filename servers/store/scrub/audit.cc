#include "servers/store/scrub/audit.h"

#include "servers/store/history/refusal.h"
#include "servers/store/scrub/ledger.h"
#include "servers/store/scrub/trees.h"

namespace store {
namespace {

constexpr std::uint32_t leaves_at_a_time = 64;

// A mounted store has these in memory, so their damage harms nothing yet, and a commit mends it.
void check_last_commit(Store& store, Faults& faults) {
    const Root& root = store.root();
    const auto found = read_root(store.device());
    if (!found || !found->damage.empty()) {
        faults.add(found ? found->damage : found.error());
    } else if (found->root.sequence != root.sequence) {
        faults.add("the device has another root record than was last written to it");
    }
    for (const Link& link : root.manifests) {
        if (!read_chain(store.device(), root.heap(), link)) {
            faults.add(manifest_is_damaged(link));
            store.note_manifest_changed();
        }
    }
    if (!read_journal(store.device(), root)) {
        faults.add("the journal fails its checksum");
    }
}

// A lookup passes over a run if its summary says so.
bool is_summed_up(const Segment& segment, const Summary& summary, const Leaves& leaves) {
    for (std::uint32_t leaf = leaves.first; leaves.has(leaf); ++leaf) {
        for (std::size_t at = 0; at < summary.fences[leaf].bytes;) {
            const Record record = Record::at(leaves.at(leaf) + at);
            const Slot slot = record.key.slot;
            if (!summary.filter.may_have(Filter::hash(slot)) ||
                (Filter::has_directory_of(slot) &&
                 !summary.filter.may_have(Filter::hash_directory(slot.object))) ||
                (is_versioned(slot) && record.key.stamp > segment.newest)) {
                return false;
            }
            at += record.size();
        }
    }
    return true;
}

void check_segment(Shelf& shelf, const Run& run, const Segment& segment, Faults& faults) {
    const auto summary = shelf.read_summary(run, segment);
    if (!summary) {
        faults.add(Shelf::mention(run, segment, segment.leaves) + ", is damaged");
        return;
    }
    for (std::uint32_t leaf = segment.merged_leaves; leaf < segment.leaves;) {
        const auto leaves = shelf.read_leaves(run, segment, **summary, leaf, leaves_at_a_time);
        if (!leaves) {
            faults.add(Shelf::mention(run, segment, leaf) + ", is damaged");
        } else if (!is_summed_up(segment, **summary, **leaves)) {
            faults.add(Shelf::mention(run, segment, segment.leaves) + ", leaves records out");
        }
        leaf += leaves ? (*leaves)->count : 1;
    }
}

// Each step counts on what the one before has checked.
Result<void> check_index(Store& store, Faults& faults) {
    for (const Run& run : store.index().runs()) {
        for (const Segment& segment : run.segments) {
            store.environment().note_progress();
            check_segment(store.shelf(), run, segment, faults);
        }
    }
    if (!faults.empty()) {
        return {};
    }
    TRY(check_ledger(store, faults));
    return check_trees(store, faults);
}

} // namespace

std::vector<std::string> audit(Store& store) {
    Faults faults;
    const Result<void> checked = check_index(store, faults);
    if (!faults.empty()) {
        static_cast<void>(store.health().damage(faults.sentences().front()));
    }
    if (!checked) {
        faults.add("the check has stopped early: " + Refusal(checked.error()).why);
    }
    check_last_commit(store, faults);
    return faults.sentences();
}

} // namespace store
