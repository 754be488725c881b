// Looking names up, and making and removing them.
//
// A name can have many spellings, and the kernel takes each for a name of its own. It would keep
// the others when one is removed, so there it may keep no name of a file, and none that is absent.
// For a directory it has only ever one, which it may keep if that is the canonical one. spellings.h
// says how a rename from one spelling to another gets past it.
#include "host/proxy/fuse/face.h"

namespace proxy {
namespace {

constexpr std::uint64_t spelling_features = protocol::volume_ignores_case | protocol::volume_spells;

std::uint64_t volume_of(const Node& node) {
    return node.identity >> protocol::identity_bits;
}

// The root has the features of all volumes together. Until another has answered, those count.
void learn_of_volume(Face& face, const NodePointer& directory) {
    const std::uint64_t volume = volume_of(*directory);
    if (face.tree.predictable && face.tree.has(spelling_features) &&
        volume != volume_of(*face.tree.root()) && face.has_spellings.emplace(volume, true).second) {
        face.tree.ask(directory, nullptr, fs::call::Features{}, [&face, volume](const auto& told) {
            face.has_spellings[volume] = !told || (told->flags & spelling_features) != 0;
        });
    }
}

// A name that the kernel keeps is not checked against its directory's mode by the proxy either.
bool keeps_all_names(const Face& face, const Node* directory) {
    const auto known = directory != nullptr ? face.has_spellings.find(volume_of(*directory))
                                            : face.has_spellings.end();
    const bool has_spellings =
        known != face.has_spellings.end() ? known->second : face.tree.has(spelling_features);
    return face.tree.predictable &&
           (face.never_changes || (!has_spellings && is_search_free(face)));
}

void reply_lookup(fuse_req_t request, fuse_ino_t directory, const Place& place,
                  const Entry& found) {
    Face& face = Face::of(request);
    const Spellings::Reply reply =
        face.spellings.judge(thread_of(request), {*place.node, Inodes::is_stand_in(directory),
                                                  place.name, found.name, found.attributes.kind});
    if (found.node == nullptr && keeps_all_names(face, place.node.get())) {
        face.last_name_given = Clock::now();
        return reply_entry(request, {.entry_timeout = cache_seconds});
    }
    if (found.node == nullptr || reply == Spellings::Reply::absent) {
        return refuse(request, ENOENT);
    }
    if (reply == Spellings::Reply::stale) {
        return refuse(request, ESTALE);
    }
    if (reply == Spellings::Reply::stand_in) {
        return reply_entry(request, {.ino = face.inodes.add_stand_in(found.node),
                                     .attr = status_of(face, *found.node, found.attributes)});
    }
    fuse_entry_param entry = give_entry(face, found, place.name);
    if (face.spellings.walks_again(thread_of(request))) {
        entry.attr_timeout = 0; // so that even a stat makes a request that ends the walk
    }
    reply_entry(request, entry);
}

void on_lookup(fuse_req_t request, fuse_ino_t directory, const char* name) {
    Face& face = Face::of(request);
    const Place place{face.node(directory), name};
    if (!permits(face, *place.node, X_OK)) {
        return refuse(request, EACCES);
    }
    learn_of_volume(face, place.node);
    face.tree.look_up(place, [=](const Result<Entry>& found) {
        if (!found) { // a name that the volume can't hold isn't there
            return refuse(request, found.error() == EINVAL ? ENOENT : found.error());
        }
        reply_lookup(request, directory, place, *found);
    });
}

void on_forget(fuse_req_t request, fuse_ino_t id, std::uint64_t lookups) {
    Face::of(request).inodes.forget(id, lookups);
    fuse_reply_none(request);
}

Then<Entry> replying_with_new(fuse_req_t request, const Spelled& name,
                              const protocol::Creation& made) {
    return replying(request, [request, asked = name.asked, made](const Entry& entry) {
        reply_entry(request, give_new_entry(Face::of(request), entry, asked, made));
    });
}

void on_make_directory(fuse_req_t request, fuse_ino_t directory, const char* name, mode_t mode) {
    Face& face = Face::of(request);
    with_spelling(request, {face.node(directory), name}, [=, &face](const Spelled& spelled) {
        const protocol::Creation made = creation_by(request, *spelled.directory, mode | S_IFDIR);
        face.tree.make_directory(spelled, made, replying_with_new(request, spelled, made));
    });
}

void make_other(fuse_req_t request, fuse_ino_t directory, const char* name, mode_t mode,
                dev_t device, const std::string& target) {
    Face& face = Face::of(request);
    with_spelling(request, {face.node(directory), name}, [=, &face](const Spelled& spelled) {
        const fs::call::MakeNode node{.kind = kind_of(mode),
                                      .device = from_dev(device),
                                      .made = creation_by(request, *spelled.directory, mode),
                                      .target = target};
        face.tree.make_node(spelled, node, replying_with_new(request, spelled, node.made));
    });
}

void on_make_node(fuse_req_t request, fuse_ino_t directory, const char* name, mode_t mode,
                  dev_t device) {
    S_ISREG(mode) ? make_file(request, {Face::of(request).node(directory), name}, mode)
                  : make_other(request, directory, name, mode, device, "");
}

void on_symbolic_link(fuse_req_t request, const char* target, fuse_ino_t directory,
                      const char* name) {
    make_other(request, directory, name, S_IFLNK | ACCESSPERMS, 0, target);
}

void on_read_link(fuse_req_t request, fuse_ino_t id) {
    Face& face = Face::of(request);
    face.tree.read_link(face.node(id), replying(request, [request](const std::string& target) {
                            fuse_reply_readlink(request, target.c_str());
                        }));
}

void on_link(fuse_req_t request, fuse_ino_t id, fuse_ino_t directory, const char* name) {
    Face& face = Face::of(request);
    with_spelling(request, {face.node(directory), name}, [=, &face](const Spelled& spelled) {
        face.tree.link(face.node(id), spelled, replying(request, [=, &face](const Entry& entry) {
                           reply_entry(request, give_entry(face, entry, spelled.asked));
                       }));
    });
}

template <std::uint64_t Kind>
void on_remove(fuse_req_t request, fuse_ino_t directory, const char* name) {
    Face& face = Face::of(request);
    with_spelling(request, {face.node(directory), name}, [request, &face](const Spelled& spelled) {
        if (is_other_spelling(spelled.node().get(), spelled.asked) &&
            !face.spellings.admit(thread_of(request), true)) {
            return refuse(request, ESTALE);
        }
        face.tree.remove(spelled, Kind, acknowledging(request));
    });
}

} // namespace

fuse_entry_param give_entry(Face& face, const Entry& entry, std::string_view asked) {
    Node& node = *entry.node;
    face.inodes.count_lookup(entry.node);
    face.last_name_given = Clock::now();
    note_spelling(node, asked);
    // A directory that has a second path can be replaced by that, while its handle is still open.
    // A file that has a second link is judged by the name that was looked up last.
    const bool may_stay =
        asked == entry.name &&
        (node.is_directory() ? face.tree.predictable
                             : keeps_all_names(face, node.parent()) && node.links <= 1);
    return {.ino = node.id,
            .attr = status_of(face, node, entry.attributes),
            .attr_timeout = cache_seconds,
            .entry_timeout = may_stay ? cache_seconds : 0};
}

fuse_entry_param give_new_entry(Face& face, const Entry& entry, std::string_view asked,
                                const protocol::Creation& made) {
    // All that a new file can have are the ACLs that its directory passes on.
    if (const Node* directory = entry.node->parent();
        face.tree.predictable && directory != nullptr) {
        const bool may_inherit = face.tree.has(protocol::volume_has_posix_acls) &&
                                 directory->extended != Node::Extended::none;
        entry.node->extended = may_inherit ? Node::Extended::no_capability : Node::Extended::none;
    }
    remember_permissions(face, entry.node, {made.mode & ALLPERMS, made.owner, made.group});
    return give_entry(face, entry, asked);
}

void reply_entry(fuse_req_t request, const fuse_entry_param& entry) {
    Face& face = Face::of(request);
    if (fuse_reply_entry(request, &entry) != 0) {
        face.inodes.forget(entry.ino, 1);
    }
}

void with_spelling(fuse_req_t request, const Place& place,
                   std::function<void(const Spelled&)> then) {
    Face& face = Face::of(request);
    if (!permits(face, *place.node, W_OK)) {
        return refuse(request, EACCES);
    }
    face.tree.spell(place, replying(request, std::move(then)));
}

void add_name_operations(fuse_lowlevel_ops& operations) {
    operations.lookup = on_lookup;
    operations.forget = on_forget;
    operations.mkdir = on_make_directory;
    operations.mknod = on_make_node;
    operations.symlink = on_symbolic_link;
    operations.readlink = on_read_link;
    operations.link = on_link;
    operations.unlink = on_remove<protocol::kind_file>;
    operations.rmdir = on_remove<protocol::kind_directory>;
}

} // namespace proxy
