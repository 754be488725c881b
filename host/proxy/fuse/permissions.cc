// Modes and owners, and who checks them.
//
// A volume without modes stores one bit of them, the read-only attribute of a file, which stands
// for its owner's right to write. The proxy remembers the rest for as long as the mount lasts,
// but for what the options uid, gid, fmask and dmask have fixed, as they do on Linux's vfat.
//
// Linux checks them if other users may enter the mount. Otherwise the one user who can enter could
// read and change the image anyway, and is given the rights of each file's owner. Like root, that
// user may also give a file away, and write to one without ending its set-ID bits. So anyone can
// edit a root file system and leave its owners as they were. An owner can lift any mode, so where
// nothing can be changed, no mode keeps that user from reading.
//
// ACLs say nothing new of an owner, and don't bind root, so they matter only for other users.
#include "host/proxy/fuse/face.h"

namespace proxy {
namespace {

constexpr unsigned permission_fields =
    protocol::field_mode | protocol::field_owner | protocol::field_group;

uid_t user() {
    static const uid_t id = getuid();
    return id;
}

Permissions usual_permissions(const Node& node, bool is_read_only) {
    static const gid_t group = getgid();
    const mode_t of_file = is_read_only ? 0444 : 0644;
    const mode_t of_other = node.kind == protocol::kind_symbolic_link ? ACCESSPERMS : of_file;
    return {node.is_directory() ? 0755 : of_other, user(), group};
}

Permissions as_fixed(const Ownership& fixed, const Node& node, Permissions shown,
                     bool is_read_only) {
    const auto mask = node.is_directory() ? fixed.directory_mask : fixed.file_mask;
    const mode_t all = is_read_only && !node.is_directory() ? 0555 : ACCESSPERMS;
    return {mask && node.kind != protocol::kind_symbolic_link ? all & ~*mask : shown.mode,
            fixed.owner.value_or(shown.owner), fixed.group.value_or(shown.group)};
}

// Without the group's right to execute, the set-group-ID bit grants nothing, and stays.
mode_t after_chown(const Node& node, mode_t mode) {
    const mode_t ended = (mode & S_IXGRP) != 0 ? S_ISUID | S_ISGID : S_ISUID;
    return node.is_directory() ? mode : mode & ~ended;
}

// This is how git asks whether a new repository's file system keeps the executable bit. If it were
// told yes, it would take every program for changed after the next mount, and commit that.
bool is_test_by_git(const Node& node, pid_t thread, mode_t old_mode, mode_t new_mode) {
    return thread == notes_on(node).git_thread && (old_mode & S_IXUSR) == 0 &&
           new_mode == (old_mode | S_IXUSR);
}

// Linux asks this only if it doesn't check modes itself.
void on_access(fuse_req_t request, fuse_ino_t id, int access) {
    Face& face = Face::of(request);
    const NodePointer node = face.node(id);
    if (!permits(face, *node, access)) {
        return refuse(request, EACCES);
    }
    const bool is_file = node->kind == protocol::kind_file;
    if ((access & (R_OK | W_OK)) == 0 || node->is_removed() ||
        (!is_file && !node->is_directory())) {
        return void(fuse_reply_err(request, 0));
    }
    const fs::Rights writing = is_file ? fs::write_rights : protocol::right_change;
    face.tree.access(
        node, ((access & R_OK) != 0 ? fs::read_rights : 0) | ((access & W_OK) != 0 ? writing : 0),
        acknowledging(request));
}

} // namespace

// The read-only attribute has the last word, since a restart can undo a change to it.
Permissions permissions_of(const Face& face, const Node& node, bool is_read_only) {
    Permissions shown = notes_on(node).permissions.value_or(usual_permissions(node, is_read_only));
    if (node.kind == protocol::kind_file) {
        shown.mode = is_read_only ? shown.mode & ~S_IWUSR : shown.mode | S_IWUSR;
    }
    shown = as_fixed(face.ownership, node, shown, is_read_only);
    return {node.stores(protocol::field_mode) ? node.mode : shown.mode,
            node.stores(protocol::field_owner) ? node.owner : shown.owner,
            node.stores(protocol::field_group) ? node.group : shown.group};
}

void remember_permissions(Face& face, const NodePointer& node, Permissions wanted) {
    const bool is_read_only = (wanted.mode & S_IWUSR) == 0;
    const bool is_needless =
        fs::includes(node->known, permission_fields) ||
        as_fixed(face.ownership, *node, wanted, is_read_only) ==
            as_fixed(face.ownership, *node, usual_permissions(*node, is_read_only), is_read_only);
    face.inodes.set_permissions(node, is_needless ? std::nullopt : std::optional(wanted));
}

// A set-group-ID directory passes on its group, and that bit to a directory. Only the volume knows
// whether a default ACL takes the place of the umask.
protocol::Creation creation_by(fuse_req_t request, const Node& directory, mode_t mode) {
    const fuse_ctx& caller = *fuse_req_ctx(request);
    const bool inherits = directory.stores(protocol::field_mode) && (directory.mode & S_ISGID) != 0;
    const mode_t masked = mode & caller.umask & ACCESSPERMS;
    return {.given = permission_fields,
            .mode = (mode & ALLPERMS & ~masked) | masked << protocol::masked_mode_shift |
                    (inherits && S_ISDIR(mode) ? S_ISGID : 0),
            .owner = caller.uid,
            .group = inherits ? permissions_of(Face::of(request), directory).group : caller.gid};
}

// The mark has to last even if the kernel forgets the node.
void watch_for_git(Face& face, const NodePointer& node, std::string_view old_name, pid_t thread) {
    if (old_name == "config.lock" && node->name() == "config" &&
        !node->stores(protocol::field_mode)) {
        notes_to_change(*node).git_thread = thread;
        face.inodes.set_permissions(node, permissions_of(face, *node));
    }
}

bool acts_for_owner(const Face& face, const Node& node) {
    return !face.linux_checks_modes && user() != 0 && node.stores(protocol::field_owner) &&
           node.owner != user();
}

Result<Permissions> changed_permissions(fuse_req_t request, const Node& node,
                                        const struct stat& wanted, int which) {
    const Face& face = Face::of(request);
    const Permissions old = permissions_of(face, node);
    const bool is_chown = (which & (FUSE_SET_ATTR_UID | FUSE_SET_ATTR_GID)) != 0;
    const mode_t mode = is_chown ? after_chown(node, old.mode) : old.mode;
    const Permissions changed{(which & FUSE_SET_ATTR_MODE) != 0 ? wanted.st_mode & ALLPERMS : mode,
                              (which & FUSE_SET_ATTR_UID) != 0 ? wanted.st_uid : old.owner,
                              (which & FUSE_SET_ATTR_GID) != 0 ? wanted.st_gid : old.group};
    const bool gives_away = (changed.owner != old.owner && changed.owner != user()) ||
                            (changed.group != old.group && changed.group != getgid() &&
                             group_member(changed.group) == 0);
    const bool is_fixed = (face.ownership.owner && changed.owner != old.owner) ||
                          (face.ownership.group && changed.group != old.group);
    const bool is_refused = is_fixed || (gives_away && user() != 0 && !face.linux_checks_modes);
    if ((is_refused && !node.stores(protocol::field_owner)) ||
        is_test_by_git(node, thread_of(request), old.mode, changed.mode)) {
        return fail(EPERM);
    }
    return changed;
}

bool permits(const Face& face, const Node& node, int access) {
    if (face.linux_checks_modes) {
        return true;
    }
    const mode_t mode = permissions_of(face, node).mode;
    if (user() == 0 || face.never_changes) {
        return (access & X_OK) == 0 || node.is_directory() || (mode & 0111) != 0;
    }
    return (access & ~int(mode >> 6) & (R_OK | W_OK | X_OK)) == 0;
}

bool is_search_free(const Face& face) {
    return face.linux_checks_modes || user() == 0;
}

void add_permission_operations(fuse_lowlevel_ops& operations) {
    operations.access = on_access;
}

} // namespace proxy
