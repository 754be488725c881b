// Looking names up, and making, removing and renaming them.
//
// A name can have many spellings, and the kernel takes each for a name of its own. It would keep
// the others when one is removed, so it may keep no name of a file, and none that is absent. For a
// directory it has only ever one, which it may keep if that is the canonical one. spellings.h says
// how a rename from one spelling to another gets past it.
#include "host/proxy/file_system.h"

namespace proxy {
namespace {

constexpr std::size_t longest_name = 1024; // FUSE's limit

using WithName = std::function<void(const std::string& canonical)>;

Call lookup_of(const Place& place) {
    return {.request = {.operation = protocol::gateway_lookup}, .place = place};
}

Result<std::string> canonical_name(FileSystem& system, const Place& place, const Answer& answer) {
    std::string name(reinterpret_cast<const char*>(answer.bytes.data()), answer.bytes.size());
    if (!is_valid_name(name)) {
        system.journal.report("the guest gave an impossible name");
        return fail(EIO);
    }
    place.node->last_lookup = {place.name, name};
    return name;
}

// For a change to the directory. The kernel holds its lock, so the answer stays true until the
// request is done.
void with_canonical_name(fuse_req_t request, const Place& place, WithName then) {
    const Node& directory = *place.node;
    if (!permits(directory, W_OK)) {
        return void(fuse_reply_err(request, EACCES));
    }
    if (directory.child(place.name) != nullptr) {
        return then(place.name);
    }
    if (directory.last_lookup.asked == place.name) {
        return then(directory.last_lookup.canonical);
    }
    FileSystem& system = FileSystem::of(request);
    system.ask(request, lookup_of(place),
               [&system, place, then = std::move(then)](const Answer& answer) -> Result<> {
                   then(TRY(canonical_name(system, place, answer)));
                   return {};
               });
}

void note_change(FileSystem& system, Node& directory) {
    ++system.changes;
    directory.last_lookup = {};
    directory.outdated = true;
}

std::shared_ptr<Node> node_at(const Place& place) {
    Node* node = place.node->child(place.name);
    return node != nullptr ? node->shared_from_this() : nullptr;
}

void reply_entry(fuse_req_t request, const fuse_entry_param& entry) {
    FileSystem& system = FileSystem::of(request);
    if (fuse_reply_entry(request, &entry) != 0) {
        system.nodes.forget(entry.ino, 1);
    }
}

void reply_entry(fuse_req_t request, const Result<fuse_entry_param>& entry) {
    entry ? reply_entry(request, *entry) : void(fuse_reply_err(request, entry.error()));
}

pid_t thread_of(fuse_req_t request) {
    return fuse_req_ctx(request)->pid;
}

Result<fuse_entry_param> enter_stand_in(FileSystem& system, const Place& canonical,
                                        const fs::Attributes& attributes) {
    const auto node = system.nodes.look_up(canonical.node, canonical.name, attributes.kind);
    const fuse_entry_param entry{.ino = system.nodes.add_stand_in(node),
                                 .attr = status_of(*node, attributes)};
    system.nodes.forget(node->id, 1);
    return entry;
}

Result<fuse_entry_param> answer_lookup(fuse_req_t request, fuse_ino_t directory, const Place& place,
                                       const std::string& canonical_name,
                                       const fs::Attributes& attributes) {
    FileSystem& system = FileSystem::of(request);
    const Place canonical{place.node, canonical_name};
    const Spellings::Reply reply =
        system.spellings.judge(thread_of(request), {*place.node, directory != place.node->id,
                                                    place.name, canonical.name, attributes.kind});
    if (attributes.kind == protocol::kind_absent) {
        if (const auto lost = node_at(canonical)) {
            lost->detach();
        }
        return fail(ENOENT);
    }
    if (reply == Spellings::Reply::stand_in) {
        return enter_stand_in(system, canonical, attributes);
    }
    if (reply != Spellings::Reply::real) {
        return fail(reply == Spellings::Reply::stale ? ESTALE : ENOENT);
    }
    fuse_entry_param entry = TRY(enter(system, canonical, place.name, attributes));
    if (system.spellings.walks_again(thread_of(request))) {
        entry.attr_timeout = 0; // so that even a stat makes a request that ends the walk
    }
    return entry;
}

void on_lookup(fuse_req_t request, fuse_ino_t directory, const char* name) {
    FileSystem& system = FileSystem::of(request);
    const Place place{system.node(directory), name};
    if (!permits(*place.node, X_OK)) {
        return void(fuse_reply_err(request, EACCES));
    }
    if (const auto known = node_at(place); system.predictable && known && !known->outdated) {
        if (const auto attributes = system.gateway.shown(*known)) {
            return reply_entry(request,
                               answer_lookup(request, directory, place, place.name, *attributes));
        }
    }
    system.gateway.call(lookup_of(place), [=, &system](const Result<Answer>& answer) {
        if (!answer) { // a name that the volume can't hold isn't there
            return void(
                fuse_reply_err(request, answer.error() == EINVAL ? ENOENT : answer.error()));
        }
        const auto canonical = canonical_name(system, place, *answer);
        reply_entry(request, canonical ? answer_lookup(request, directory, place, *canonical,
                                                       answer->attributes)
                                       : fail(canonical.error()));
    });
}

void on_forget(fuse_req_t request, fuse_ino_t id, std::uint64_t lookups) {
    FileSystem::of(request).nodes.forget(id, lookups);
    fuse_reply_none(request);
}

void on_make_directory(fuse_req_t request, fuse_ino_t directory, const char* name, mode_t mode) {
    make_name(request,
              {.request = {.operation = protocol::gateway_make_directory},
               .place = {FileSystem::of(request).node(directory), name}},
              mode, [request](const fuse_entry_param& entry, std::uint64_t /*value*/) {
                  reply_entry(request, entry);
              });
}

template <std::uint64_t Kind>
void on_remove(fuse_req_t request, fuse_ino_t directory, const char* name) {
    FileSystem& system = FileSystem::of(request);
    const Place place{system.node(directory), name};
    with_canonical_name(request, place, [&system, request, place](const std::string& canonical) {
        if (is_other_spelling(place.node->child(canonical), place.name) &&
            !system.spellings.admit(thread_of(request), true)) {
            return void(fuse_reply_err(request, ESTALE));
        }
        const Call call{.request = {.operation = protocol::gateway_remove, .flags = Kind},
                        .place = place};
        system.ask(request, call, [&system, request, place, canonical](const Answer&) -> Result<> {
            note_change(system, *place.node);
            if (const auto node = node_at({place.node, canonical})) {
                node->detach();
            }
            fuse_reply_err(request, 0);
            return {};
        });
    });
}

struct Move {
    Place place; // as they were asked for
    Place new_place;
    Place from; // with canonical names
    Place to;
    bool is_in_stand_in;

    [[nodiscard]] bool respells() const { return new_place.name != to.name; }
};

// `name` is what the file is called now.
void note_move(FileSystem& system, const Move& move, std::string name, pid_t thread) {
    note_change(system, *move.from.node);
    note_change(system, *move.to.node);
    if (!move.is_in_stand_in) {
        drop_spelling(*move.place.node, move.place.name);
    }
    const auto moved = node_at(move.from);
    if (const auto replaced = node_at(move.to)) {
        replaced->detach();
    }
    if (moved != nullptr && move.to.node->is_within(*moved)) { // only if the guest has lied
        moved->detach();
    } else if (moved != nullptr) {
        moved->attach(move.to.node, std::move(name));
        moved->outdated = true;
        note_spelling(*moved, move.new_place.name);
        watch_for_git(system, moved, move.from.name, thread);
    }
}

void make_move(fuse_req_t request, const Move& move) {
    FileSystem& system = FileSystem::of(request);
    const auto moved = node_at(move.from);
    const auto replaced = node_at(move.to) != moved ? node_at(move.to) : nullptr;
    if (replaced != nullptr && move.from.node->is_within(*replaced)) { // a stand-in hides that
        return void(fuse_reply_err(request, ENOTEMPTY));
    }
    const bool uses_stand_in = move.is_in_stand_in ||
                               is_other_spelling(moved.get(), move.place.name) ||
                               is_other_spelling(replaced.get(), move.new_place.name);
    const pid_t thread = thread_of(request);
    const Spellings::Name target{move.to.node->id, move.new_place.name, move.to.name};
    if (!system.spellings.admit(thread, uses_stand_in && !system.spellings.walks_again(thread),
                                target)) {
        return void(fuse_reply_err(request, ESTALE));
    }
    if (replaced != nullptr) {
        keep_for_late_readers(system, replaced);
    }
    const Call call{{.operation = protocol::gateway_rename,
                     .flags = move.respells() ? protocol::rename_respells : 0},
                    move.place,
                    move.new_place};
    system.ask(request, call, [=, &system](const Answer& answer) -> Result<> {
        const auto name =
            move.respells() ? canonical_name(system, move.new_place, answer) : move.to.name;
        note_move(system, move, name.value_or(move.to.name), thread);
        fuse_reply_err(request, 0);
        return {};
    });
}

// For RENAME_NOREPLACE the kernel has made sure already that the new name is free.
void on_rename(fuse_req_t request, fuse_ino_t directory, const char* name, fuse_ino_t new_directory,
               const char* new_name, unsigned flags) {
    if ((flags & ~RENAME_NOREPLACE) != 0) {
        return void(fuse_reply_err(request, EINVAL));
    }
    const FileSystem& system = FileSystem::of(request);
    const Place place{system.node(directory), name};
    const Place new_place{system.node(new_directory), new_name};
    const bool is_in_stand_in = directory != place.node->id || new_directory != new_place.node->id;
    with_canonical_name(request, place, [=](const std::string& canonical) {
        with_canonical_name(request, new_place, [=](const std::string& new_canonical) {
            make_move(request, {place,
                                new_place,
                                {place.node, canonical},
                                {new_place.node, new_canonical},
                                is_in_stand_in});
        });
    });
}

template <typename... Arguments>
void refuse_link(fuse_req_t request, Arguments... /*arguments*/) {
    fuse_reply_err(request, EPERM);
}

} // namespace

bool is_valid_name(std::string_view name) {
    return !name.empty() && name.size() <= longest_name && name != "." && name != ".." &&
           name.find_first_of(std::string_view("/\0", 2)) == std::string_view::npos;
}

Result<fuse_entry_param> enter(FileSystem& system, const Place& canonical, std::string_view asked,
                               const fs::Attributes& attributes) {
    if (attributes.kind == protocol::kind_absent) {
        return fail(EIO);
    }
    const auto node = system.nodes.look_up(canonical.node, canonical.name, attributes.kind);
    TRY(learn(*node, attributes));
    note_spelling(*node, asked);
    const bool may_stay = node->kind == protocol::kind_directory && asked == canonical.name;
    return fuse_entry_param{.ino = node->id,
                            .attr = status_of(*node, attributes),
                            .attr_timeout = cache_seconds,
                            .entry_timeout = may_stay ? cache_seconds : 0};
}

void make_name(fuse_req_t request, Call call, mode_t mode,
               std::function<void(const fuse_entry_param&, std::uint64_t value)> then) {
    FileSystem& system = FileSystem::of(request);
    with_canonical_name(request, call.place, [=, &system](const std::string& canonical) {
        system.ask(request, call, [=, &system](const Answer& answer) -> Result<> {
            const Place& place = call.place;
            note_change(system, *place.node);
            // The kernel would refuse another kind too, but would never close the file.
            const bool opens = call.request.operation == protocol::gateway_open;
            if (answer.attributes.kind !=
                (opens ? protocol::kind_file : protocol::kind_directory)) {
                if (opens) {
                    close_number(system, answer.value);
                }
                return fail(EIO);
            }
            fuse_entry_param entry =
                TRY(enter(system, {place.node, canonical}, place.name, answer.attributes));
            const auto node = system.node(entry.ino);
            remember_permissions(system, node,
                                 {mode & ALLPERMS, entry.attr.st_uid, entry.attr.st_gid});
            entry.attr = status_of(*node, answer.attributes);
            then(entry, answer.value);
            return {};
        });
    });
}

void add_name_operations(fuse_lowlevel_ops& operations) {
    operations.lookup = on_lookup;
    operations.forget = on_forget;
    operations.mkdir = on_make_directory;
    operations.unlink = on_remove<protocol::kind_file>;
    operations.rmdir = on_remove<protocol::kind_directory>;
    operations.rename = on_rename;
    operations.link = refuse_link;
    operations.symlink = refuse_link;
}

} // namespace proxy
