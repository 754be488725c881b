// The Keeper's part in `push` and `pull`.
#include "servers/store/history/changes.h"
#include "servers/store/history/heirlooms.h"
#include "servers/store/history/keeper.h"
#include "servers/store/history/travels.h"

namespace store {

Told<> Keeper::set_mark(std::string_view name, std::string_view mark) {
    TRY(begin_adding(mark.size()));
    if (Version* const version = lineage_.find(name)) {
        version->mark = mark;
    } else if (mark.empty()) {
        lineage_.departed.erase(std::string(name));
    } else {
        lineage_.departed.insert_or_assign(std::string(name), mark);
    }
    return store_.commit_with_manifest();
}

std::string Keeper::take_departed_mark(std::string_view name) {
    const auto departed = lineage_.departed.extract(std::string(name));
    return departed ? departed.mapped() : "";
}

// Files that were removed while open must not be in a base, and only a fork can be rid of them.
Told<Version> Keeper::freeze(volume::Volume& volume, std::string_view name) {
    TRY(settle(volume));
    const Traits& traits = lineage_.find(name)->traits;
    Version& files = lasting_files_of(lineage_, name);
    // If only the traits have changed, all hosts that change them alike must get the same ID.
    const Version* const base = lineage_.find(serving(name, role::base));
    const bool has_same_files =
        base != nullptr && have_same_records(store_, *base, files).value_or(false);
    const Object end = has_same_files ? base->objects_end : store_.root().next_object;
    if (store_.health().damaged()) {
        return Version{.stamp = files.stamp, .objects_end = end, .traits = traits};
    }
    TRY(begin_adding(packed_size(traits)));
    TRY(drop_leftovers());
    if (has_same_files && base->traits == traits) {
        return *base;
    }
    const bool has_orphans =
        !TRY(Branch(store_, files).slots({orphans, 0}, {orphans, field::last}, 1)).empty();
    Version& frozen =
        lineage_.add(serving(name, role::sending),
                     has_orphans ? Version::Kind::branch : Version::Kind::snapshot, files, now());
    store_.note_manifest_changed();
    TRY(has_orphans ? Branch(store_, frozen).erase_orphans() : Result<void>());
    frozen.kind = Version::Kind::snapshot;
    frozen.traits = traits;
    frozen.objects_end = end;
    TRY(store_.commit_with_manifest());
    return frozen;
}

Told<> Keeper::note_sent(std::string_view name, std::string_view mark) {
    TRY(begin_adding(mark.size()));
    if (lineage_.find(serving(name, role::sending)) != nullptr) {
        store_.remove_version(serving(name, role::base));
        lineage_.rename(serving(name, role::sending), serving(name, role::base));
    }
    lineage_.find(name)->mark = mark;
    return store_.commit_with_manifest();
}

// A fork for each pull would make the branch's descent ever longer. So if the branch is still its
// base, it is the one that steps aside, and what is received goes on in its line. One that has
// unversioned files can't, since their line must be the younger.
Told<Version*> Keeper::prepare_receiving(volume::Volume& volume, std::string_view name,
                                         std::string_view base, const Seed& seed) {
    TRY(settle(volume));
    TRY(drop_leftovers());
    TRY(begin_adding());
    const std::string hidden = serving(name, role::receiving);
    store_.remove_version(hidden);
    store_.note_manifest_changed();
    if (base.empty()) {
        return &lineage_.add_empty(hidden, seed, now());
    }
    Version* const old = lineage_.find(name);
    const bool steps_aside = base == name && old != nullptr && old->is_branch() &&
                             !old->traits.has(Traits::is_reset) &&
                             lineage_.find(serving(name, role::own)) == nullptr &&
                             TRY(how_travelled(store_, name)) == Travelled::same;
    Version& fork =
        lineage_.add(hidden, Version::Kind::branch,
                     steps_aside ? *old : *lineage_.find(serving(base, role::base)), now());
    if (steps_aside) {
        std::swap(fork.stamp, old->stamp);
    }
    TRY(Branch(store_, fork).erase_orphans());
    return &fork;
}

Told<> Keeper::check_replaceable(volume::Volume& volume, std::string_view name) {
    if (lineage_.find(name) == nullptr) {
        return check_room_for_name();
    }
    TRY(check_idle(name));
    TRY(settle(volume));
    if (const Travelled state = TRY(how_travelled(store_, name));
        state != Travelled::same && state != Travelled::blank) {
        return refuse(Error::not_empty, in_quotes(name) + " has changes that have not been pushed");
    }
    return {};
}

Told<> Keeper::check_renamable(volume::Volume& volume, std::string_view name,
                               std::string_view new_name) {
    if (lineage_.find(name) == nullptr) {
        return refuse(Error::not_found, "there is no branch or snapshot " + in_quotes(name));
    }
    TRY(check_new_name(new_name));
    TRY(check_room_for_name());
    TRY(check_idle(name));
    return settle(volume);
}

Told<> Keeper::withdraw(volume::Volume& volume, std::string_view name) {
    TRY(check_replaceable(volume, name));
    if (!TRY(unversioned_paths(store_, name)).empty()) {
        return refuse(Error::not_empty, in_quotes(name) + " has unversioned files");
    }
    TRY(store_.begin_changing_versions());
    lineage_.find(name)->mark.clear();
    return remove(volume, name);
}

// Until the last step, a power cut leaves the old version, and hidden ones that the next mount
// drops.
Told<> Keeper::accept(volume::Volume& volume, std::string_view name, Version::Kind kind,
                      const Traits& traits, std::string_view mark, std::string_view aside) {
    TRY(aside.empty() ? check_replaceable(volume, name) : check_renamable(volume, name, aside));
    if (kind != Version::Kind::branch && !TRY(unversioned_paths(store_, name)).empty()) {
        return refuse(Error::not_empty,
                      in_quotes(name) + " has unversioned files, and would become a snapshot");
    }
    TRY(drop_leftovers());
    TRY(begin_adding(mark.size() + 2 * packed_size(traits)));
    TRY(tree_.close_version(volume, name));
    lineage_.rename(serving(name, role::receiving), serving(name, role::renewed));
    Version& successor = *lineage_.find(serving(name, role::renewed));
    Version& base =
        lineage_.add(serving(name, role::sending), Version::Kind::snapshot, successor, 0);
    base.objects_end = std::exchange(successor.objects_end, 0);
    store_.note_objects_below(base.objects_end);
    store_.note_manifest_changed();
    if (const Result<void> handed = hand_down(store_, name, Handing::copies); !handed) {
        static_cast<void>(drop_leftovers());
        return handed;
    }
    const Version* const old = lineage_.find(name);
    successor.creator = old != nullptr ? old->creator : "";
    successor.kind = kind;
    successor.traits = base.traits = traits;
    successor.mark = mark;
    if (!aside.empty()) {
        lineage_.rename(name, aside);
        lineage_.find(aside)->mark = take_departed_mark(aside);
        if (lineage_.find(serving(name, role::origin)) != nullptr) {
            lineage_.rename(serving(name, role::origin), serving(aside, role::origin));
        }
    }
    store_.remove_version(serving(name, role::base));
    store_.remove_version(serving(name, role::origin));
    if (traits.has(Traits::is_reset)) {
        lineage_.add(serving(name, role::origin), Version::Kind::snapshot, base, now())
            .objects_end = base.objects_end;
    }
    lineage_.rename(serving(name, role::sending), serving(name, role::base));
    lineage_.departed.erase(std::string(name));
    take_over(std::string(name), role::renewed);
    return commit();
}

} // namespace store
