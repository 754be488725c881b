// Looking names up, and making, removing and renaming them.
//
// A name can have many spellings, and the kernel takes each for a name of its own. It would keep
// the others when one is removed, so it may keep no name of a file, and none that is absent. For a
// directory it has only ever one, which it may keep if that is the canonical one.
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

// The kernel holds the directory's lock, so the answer stays true until the request is done.
void with_canonical_name(fuse_req_t request, const Place& place, WithName then) {
    const Node& directory = *place.node;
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

void on_lookup(fuse_req_t request, fuse_ino_t directory, const char* name) {
    FileSystem& system = FileSystem::of(request);
    const Place place{system.node(directory), name};
    if (const auto known = node_at(place); system.predictable && known && !known->outdated) {
        if (const auto attributes = system.gateway.shown(*known)) {
            return reply_entry(request, enter(system, place, name, *attributes).value());
        }
    }
    system.gateway.call(lookup_of(place), [&system, request, place](const Result<Answer>& answer) {
        const auto entry = [&]() -> Result<fuse_entry_param> {
            if (!answer) { // a name that the volume can't hold isn't there
                return fail(answer.error() == EINVAL ? ENOENT : answer.error());
            }
            const std::string spelling = TRY(canonical_name(system, place, *answer));
            const Place canonical{place.node, spelling};
            if (answer->attributes.kind != protocol::kind_absent) {
                return enter(system, canonical, place.name, answer->attributes);
            }
            if (const auto lost = node_at(canonical)) {
                lost->detach();
            }
            return fail(ENOENT);
        }();
        entry ? reply_entry(request, *entry) : void(fuse_reply_err(request, entry.error()));
    });
}

void on_forget(fuse_req_t request, fuse_ino_t id, std::uint64_t lookups) {
    FileSystem::of(request).nodes.forget(id, lookups);
    fuse_reply_none(request);
}

void on_make_directory(fuse_req_t request, fuse_ino_t directory, const char* name,
                       mode_t /*mode*/) {
    make_name(request,
              {.request = {.operation = protocol::gateway_make_directory},
               .place = {FileSystem::of(request).node(directory), name}},
              [request](const fuse_entry_param& entry, std::uint64_t /*value*/) {
                  reply_entry(request, entry);
              });
}

template <std::uint64_t Kind>
void on_remove(fuse_req_t request, fuse_ino_t directory, const char* name) {
    FileSystem& system = FileSystem::of(request);
    const Place place{system.node(directory), name};
    with_canonical_name(request, place, [&system, request, place](const std::string& canonical) {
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

// Both places have canonical names.
void note_rename(FileSystem& system, const Place& from, const Place& to) {
    note_change(system, *from.node);
    note_change(system, *to.node);
    const auto moved = node_at(from);
    if (const auto replaced = node_at(to)) {
        replaced->detach();
    }
    if (moved != nullptr && to.node->is_within(*moved)) { // only if the guest has lied
        moved->detach();
    } else if (moved != nullptr) {
        moved->attach(to.node, to.name);
        moved->outdated = true;
    }
}

// For RENAME_NOREPLACE the kernel has made sure already that the new name is free.
void on_rename(fuse_req_t request, fuse_ino_t directory, const char* name, fuse_ino_t new_directory,
               const char* new_name, unsigned flags) {
    if ((flags & ~RENAME_NOREPLACE) != 0) {
        return void(fuse_reply_err(request, EINVAL));
    }
    FileSystem& system = FileSystem::of(request);
    const Place place{system.node(directory), name};
    const Place new_place{system.node(new_directory), new_name};
    with_canonical_name(request, place, [=, &system](const std::string& canonical) {
        const Place from{place.node, canonical};
        with_canonical_name(request, new_place, [=, &system](const std::string& new_canonical) {
            const Place to{new_place.node, new_canonical};
            if (const auto replaced = node_at(to)) {
                keep_for_late_readers(system, replaced);
            }
            system.ask(request, {{.operation = protocol::gateway_rename}, place, new_place},
                       [=, &system](const Answer& /*answer*/) -> Result<> {
                           note_rename(system, from, to);
                           fuse_reply_err(request, 0);
                           return {};
                       });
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
    const bool may_stay = node->kind == protocol::kind_directory && asked == canonical.name;
    return fuse_entry_param{.ino = node->id,
                            .attr = status_of(*node, attributes),
                            .attr_timeout = cache_seconds,
                            .entry_timeout = may_stay ? cache_seconds : 0};
}

void make_name(fuse_req_t request, Call call,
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
            then(TRY(enter(system, {place.node, canonical}, place.name, answer.attributes)),
                 answer.value);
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
