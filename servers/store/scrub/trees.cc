#include "servers/store/scrub/trees.h"

#include "servers/store/history/refusal.h"
#include "servers/store/history/whole_chunk.h"
#include "servers/store/scrub/census.h"

namespace store {
namespace {

using Verdict = Result<std::string_view>; // empty if all is well

struct Subject {
    std::string_view name;
    const Version* version;
    Object objects_end;
    const Version* own = nullptr; // with its unversioned files
    Stamp family = first_stamp;
};

Verdict judge_tail(Branch& branch, Object file, const Facts& facts) {
    const std::uint64_t end =
        (facts.flags & Inode::is_being_cut) != 0 ? UINT64_MAX : blocks_for(facts.size);
    bool is_beyond = false;
    const auto look = [&](const Record& record) -> Result<bool> {
        const std::uint64_t number = record.key.slot.field - field::chunks_base;
        const unsigned written = TRY(branch.store().records().chunk_in(record)).written_end();
        is_beyond =
            number >= facts.reach || (written != 0 && number * chunk_blocks + written > end);
        return !is_beyond;
    };
    if (facts.chunks_end > facts.reach || facts.written_end > end) {
        TRY(branch.scan(chunk_slot(file, std::min(facts.reach, end / chunk_blocks)),
                        last_chunk_of(file), look));
    }
    return is_beyond ? "has blocks behind its end" : "";
}

// Follows the places upwards, until one is in an object below `floor`. This is Brent's search for a
// cycle, which needs no memory.
Verdict judge_descent(Branch& branch, Object directory, Object floor) {
    Object marked = directory;
    for (std::uint64_t steps = 1;; ++steps) {
        branch.store().environment().note_progress();
        const std::optional<Slot> place = TRY(branch.place_of(directory));
        if (!place || place->object < floor) {
            return "";
        }
        directory = place->object;
        if (directory == marked) {
            return "lies in a circle of directories";
        }
        marked = std::has_single_bit(steps) ? directory : marked;
    }
}

std::string_view judge_names(Object object, const Facts& facts) {
    const bool stands_alone = (facts.flags & Inode::stands_alone) != 0;
    if (facts.inodes != 1) {
        return facts.inodes == 0 ? "has no inode" : "has several inodes";
    }
    if (facts.head_kinds != facts.heads * facts.kind || (!stands_alone && facts.heads != 0)) {
        return "has a name that doesn't fit its inode";
    }
    const std::uint32_t links = facts.kind == protocol::kind_directory ? 2 + facts.subdirectories
                                : stands_alone                         ? facts.heads
                                                                       : 1;
    if (links == 0 || facts.links != links) {
        return links == 0 ? "has no name" : "has a wrong count of links";
    }
    return facts.places != 0 || (object == root_directory && !stands_alone)
               ? "has a wrong record of where it is named"
               : "";
}

std::string_view judge_contents(const Facts& facts) {
    if ((facts.entries != 0 && facts.kind != protocol::kind_directory) ||
        (facts.chunks != 0 && facts.kind != protocol::kind_file)) {
        return "has records of another kind of file";
    }
    if (facts.blocks != 0) {
        return "has a wrong count of blocks";
    }
    if (facts.target != 0 || facts.texts != 0) {
        return "has a wrong target, or lacks a part of an attribute";
    }
    return facts.extended != 0 && (facts.flags & Inode::has_extended) == 0
               ? "has extended attributes that its inode denies"
               : "";
}

class Inspection {
public:
    Inspection(Store& store, Census::Share share, Faults& faults)
        : store_(store), share_(share), faults_(faults), allowance_(store) {}

    Result<void> inspect(const Subject& subject) {
        Branch branch(store_, *subject.version);
        const auto changes =
            last_ ? store_.lineage().between(last_->stamp(), branch.stamp()) : std::nullopt;
        is_whole_ = !changes || !census_;
        Census& census = is_whole_ ? census_.emplace(store_, share_, allowance_) : *census_;
        TRY(changes && last_ ? census.move(&*last_, branch, *changes) : census.take(branch));
        last_.emplace(store_, *subject.version);
        TRY(census.visit_touched([&](Object object, const Facts& facts) {
            return tell(subject, object, judge(subject, branch, object, facts));
        }));
        return subject.own != nullptr ? inspect_own(subject, branch, census) : Result<void>();
    }

private:
    Result<void> tell(const Subject& subject, Object object, Verdict verdict) {
        if (!TRY(verdict).empty()) {
            faults_.add("file " + std::to_string(object) + " of " + in_quotes(subject.name) + ' ' +
                        std::string(*verdict));
        }
        return {};
    }

    // An orphan may have lost any of its records already.
    Verdict judge(const Subject& subject, Branch& branch, Object object, const Facts& facts) const {
        if (facts.impossible != 0 || object == orphans || object >= subject.objects_end) {
            return facts.impossible != 0 ? "has an impossible record" : "has an impossible number";
        }
        if (facts.as_orphan != 0) {
            const bool is_named = object == root_directory || facts.parent != 0 || facts.heads != 0;
            return is_named || facts.entries != 0 ? "is listed as removed, but is in use" : "";
        }
        for (const std::string_view fault : {judge_names(object, facts), judge_contents(facts)}) {
            if (!fault.empty()) {
                return fault;
            }
        }
        if (facts.kind != protocol::kind_directory) {
            return judge_tail(branch, object, facts);
        }
        // If all are judged, a circle can be left to its lowest member.
        const Object floor = std::max(is_whole_ ? object : 0, root_directory + 1);
        return facts.parent >= floor ? judge_descent(branch, object, floor) : "";
    }

    // They have only names in the branch's directories, and no number or name in common with it.
    Result<void> inspect_own(const Subject& subject, Branch& branch, const Census& versioned) {
        Branch own(store_, *subject.own);
        Census census(store_, share_, allowance_);
        TRY(census.move(nullptr, own, {changes_of(start_of(line_of(own.stamp())), own.stamp())}));
        const auto judge_own = [&](Object object, const Facts& facts) -> Verdict {
            if (facts.entries != facts.records || facts.impossible != 0) {
                const bool is_plain = facts.kind == protocol::kind_file && facts.heads == 0;
                return facts.inodes != 0 && facts.as_orphan == 0 &&
                               (!is_plain || versioned.has_inode(object))
                           ? "is unversioned, but can't be"
                           : judge(subject, own, object, facts);
            }
            if (object != root_directory && !TRY(branch.place_of(object))) {
                return "holds unversioned files, but is no directory";
            }
            bool is_taken = false;
            TRY(own.scan({object, field::entries_base}, {object, field::last},
                         [&](const Record& entry) -> Result<bool> {
                             is_taken = TRY(branch.find(entry.key.slot)).has_value();
                             return !is_taken;
                         }));
            return is_taken ? "has one name for a versioned and an unversioned file" : "";
        };
        return census.visit_touched([&](Object object, const Facts& facts) {
            return tell(subject, object, judge_own(object, facts));
        });
    }

    Store& store_;
    Census::Share share_;
    Faults& faults_;
    Allowance allowance_;
    std::optional<Census> census_;
    std::optional<Branch> last_;
    bool is_whole_ = true;
};

// A share that is too large is split in two.
Result<void> inspect_all(Store& store, std::span<const Subject> subjects, Faults& faults) {
    constexpr std::uint64_t most_shares = 1 << 16;
    for (std::vector<Census::Share> left(1); !left.empty();) {
        const Census::Share share = left.back();
        left.pop_back();
        Inspection inspection(store, share, faults);
        Result<void> done;
        for (auto subject = subjects.begin(); done && subject != subjects.end(); ++subject) {
            done = inspection.inspect(*subject);
        }
        if (done == fail(Error::no_memory) && share.divisor < most_shares) {
            left.push_back({2 * share.divisor, share.rest});
            left.push_back({2 * share.divisor, share.rest + share.divisor});
        } else {
            TRY(done);
        }
    }
    return {};
}

} // namespace

// The other hidden versions may be half built.
Result<void> check_trees(Store& store, Faults& faults) {
    Lineage& lineage = store.lineage();
    std::vector<Subject> subjects;
    for (const auto& [name, version] : lineage.versions()) {
        if (!is_hidden(name) || name.ends_with(role::origin) || name.ends_with(role::base)) {
            subjects.push_back({name, &version, store.root().next_object,
                                lineage.find(serving(name, role::own)),
                                lineage.sight(version.stamp).oldest()});
        }
    }
    std::ranges::sort(subjects, {}, [](const Subject& each) {
        return std::tuple(each.family, each.version->stamp, each.name);
    });
    return inspect_all(store, subjects, faults);
}

Result<void> check_tree(Store& store, const Version& version, std::string_view name,
                        Faults& faults) {
    const std::array subjects{Subject{name, &version, version.objects_end}};
    return inspect_all(store, subjects, faults);
}

} // namespace store
