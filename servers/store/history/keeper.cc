#include "servers/store/history/keeper.h"

#include "libfs/volume/volume.h"
#include "servers/store/history/changes.h"
#include "servers/store/history/heirlooms.h"
#include "servers/store/history/warden.h"

namespace store {
namespace {

// The rest of the manifest is left to the index.
constexpr std::size_t most_lineage_bytes = most_chain_bytes / 2;

} // namespace

Told<> check_version_name(std::string_view name) {
    if (!is_version_name(name)) {
        return misuse(in_quotes(name) + " can't name a version: a name has 1 to " +
                      std::to_string(most_version_name_bytes) +
                      " bytes, has no slash, is not *, and doesn't start with - or a dot");
    }
    return {};
}

Result<void> Keeper::settle(volume::Volume& volume) {
    store_.environment().stop_writers();
    volume.end_reserves();
    return store_.health().vital(store_.write_back());
}

Told<> Keeper::begin_adding(std::size_t bytes) {
    TRY(store_.begin_change(true));
    if (lineage_.is_full() || packed_size(lineage_) + bytes > most_lineage_bytes) {
        return refuse(Error::no_space, "the store has as many versions as it can hold");
    }
    return bytes > 2 * block_size ? store_.check_room(2 * bytes) : Result<void>();
}

Told<> Keeper::check_room_for_name() {
    if (lineage_.count_shown() == most_shown_versions) {
        return refuse(Error::no_space,
                      "a store holds at most " + std::to_string(most_shown_versions) + " versions");
    }
    return store_.check_room();
}

Told<> Keeper::commit() {
    const Result<void> committed = store_.commit_with_manifest();
    tree_.note_new_versions();
    store_.environment().renew_rights(has_lists(lineage_));
    return committed;
}

Told<> Keeper::check_idle(std::string_view name) {
    if (tree_.is_in_use(name)) {
        return refuse(Error::busy, in_quotes(name) + " is in use");
    }
    return {};
}

// They keep what the branch's list said of them.
void Keeper::set_snapshots_free(std::string_view branch) {
    for (const auto& [name, version] : lineage_.versions()) {
        if (!is_hidden(name) && version.traits.branch == branch &&
            branch_of(lineage_, version) != nullptr) {
            Traits& traits = lineage_.find(name)->traits;
            traits.list = whole_list(lineage_, version);
            traits.branch.clear();
        }
    }
}

Told<> Keeper::check_new_name(std::string_view name) {
    TRY(check_version_name(name));
    if (lineage_.find(name) != nullptr) {
        return refuse(Error::already_exists, in_quotes(name) + " exists already");
    }
    return {};
}

Told<> Keeper::add(volume::Volume& volume, const Birth& birth) {
    TRY(check_new_name(birth.name));
    Traits traits{.created = now(), .flags = birth.flags};
    if (const Version* const from = lineage_.find(birth.from)) {
        traits.flags |= from->traits.flags & Traits::is_local;
        if (birth.kind == Version::Kind::branch) {
            traits.list = list_for_fork(lineage_, *from, birth.creator);
        } else if (from->is_branch()) {
            traits.branch = birth.from;
        } else {
            traits.branch = from->traits.branch;
            traits.list = from->traits.list;
        }
    }
    TRY(settle(volume));
    TRY(begin_adding(packed_size(traits)));
    TRY(check_room_for_name());
    const auto awaits_it = [&](const auto& each) {
        return !is_hidden(each.first) && each.second.traits.branch == birth.name;
    };
    if (!birth.creator.empty() && std::ranges::any_of(lineage_.versions(), awaits_it)) {
        return refuse(Error::already_exists,
                      in_quotes(birth.name) + " is the name of a snapshot's branch");
    }
    Version* const files = tree_.files_of(birth.from);
    const auto secret = [&](char which) {
        return hash_name(store_.root().identifier,
                         std::string(birth.name) + which + std::to_string(traits.created));
    };
    Version& added = files != nullptr
                         ? lineage_.add(birth.name, birth.kind, *files, traits.created)
                         : lineage_.add_empty(birth.name, {secret('/'), secret('\0')}, 0);
    added.traits = std::move(traits);
    added.creator = birth.creator;
    added.mark = take_departed_mark(birth.name);
    if (files == nullptr) {
        TRY(store_.health().vital(store_.plant_root(added)));
    }
    if (added.traits.has(Traits::is_reset)) {
        lineage_.add(serving(birth.name, role::origin), Version::Kind::snapshot, added, now())
            .objects_end = store_.root().next_object;
    }
    return commit();
}

Told<> Keeper::remove(volume::Volume& volume, std::string_view name) {
    TRY(check_idle(name));
    TRY(store_.begin_changing_versions());
    TRY(tree_.close_version(volume, name));
    set_snapshots_free(name);
    if (const Version* const version = lineage_.find(name); version && !version->mark.empty()) {
        lineage_.departed.insert_or_assign(std::string(name), version->mark);
    }
    for (const std::string_view each : role::all) {
        store_.remove_version(serving(name, each));
    }
    store_.remove_version(name);
    return commit();
}

// Withdrawing a right must work on a full volume.
Told<> Keeper::set_list(std::string_view name, Traits::List list) {
    if (list.size() > most_listed_apps) {
        return misuse("a list has at most " + std::to_string(most_listed_apps) + " apps");
    }
    Traits& traits = lineage_.find(name)->traits;
    const std::size_t size = packed_size(Traits{.list = list});
    TRY(size > block_size ? begin_adding(size) : Told<>(store_.begin_changing_versions()));
    traits.list = std::move(list);
    return commit();
}

void Keeper::take_over(const std::string& name, std::string_view role) {
    store_.remove_version(name);
    store_.remove_version(serving(name, role::own));
    lineage_.rename(serving(name, role), name);
    if (lineage_.find(serving(name, role::next_own)) != nullptr) {
        lineage_.rename(serving(name, role::next_own), serving(name, role::own));
    }
}

Told<> Keeper::reset(const std::string& name) {
    const Version* const old = lineage_.find(name);
    Version& origin = *lineage_.find(serving(name, role::origin));
    if (old == nullptr || TRY(have_same_records(store_, *old, origin))) {
        return {};
    }
    TRY(store_.begin_changing_versions());
    Version& renewed = lineage_.add(serving(name, role::renewed), old->kind, origin, now());
    store_.note_manifest_changed();
    renewed.traits = old->traits;
    renewed.creator = old->creator;
    renewed.mark = old->mark;
    TRY(hand_down(store_, name, Handing::shares));
    take_over(name, role::renewed);
    return store_.commit_with_manifest();
}

Told<> Keeper::reset_all() {
    for (const std::string& name : lineage_.masters_of(role::origin)) {
        TRY(reset(name));
    }
    return {};
}

Told<> Keeper::drop(const std::string& hidden) {
    if (lineage_.find(hidden) == nullptr) {
        return {};
    }
    TRY(store_.begin_changing_versions());
    store_.remove_version(hidden);
    return store_.commit_with_manifest();
}

Told<> Keeper::drop_leftovers() {
    for (const std::string_view each : {role::sending, role::renewed, role::next_own}) {
        for (const std::string& name : lineage_.masters_of(each)) {
            TRY(drop(serving(name, each)));
        }
    }
    return {};
}

} // namespace store
