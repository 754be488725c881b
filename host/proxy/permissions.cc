// Modes and owners. A volume stores one bit of them, the read-only attribute of a file, which
// stands for its owner's right to write. The proxy remembers the rest for as long as the mount
// lasts.
#include "host/proxy/file_system.h"

namespace proxy {
namespace {

// Only this user can enter the mount.
uid_t user() {
    static const uid_t id = getuid();
    return id;
}

Permissions usual_permissions(const Node& node, bool is_read_only) {
    static const gid_t group = getgid();
    const mode_t mode = node.kind == protocol::kind_directory ? 0755 : is_read_only ? 0444 : 0644;
    return {mode, user(), group};
}

// This is how git asks whether a new repository's file system keeps the executable bit. If it were
// told yes, it would take every program for changed after the next mount, and commit that.
bool is_test_by_git(const Node& node, pid_t thread, mode_t old_mode, mode_t new_mode) {
    return thread == node.git_thread && (old_mode & S_IXUSR) == 0 &&
           new_mode == (old_mode | S_IXUSR);
}

void on_access(fuse_req_t request, fuse_ino_t id, int access) {
    FileSystem& system = FileSystem::of(request);
    const auto node = system.node(id);
    if (!permits(*node, access)) {
        return void(fuse_reply_err(request, EACCES));
    }
    if ((access & (R_OK | W_OK)) == 0 || node->is_removed()) {
        return void(fuse_reply_err(request, 0));
    }
    const bool is_file = node->kind == protocol::kind_file;
    const fs::Rights writing = is_file ? fs::write_rights : protocol::right_change;
    const Call call{{.operation = protocol::gateway_access,
                     .rights = ((access & R_OK) != 0 ? fs::read_rights : 0) |
                               ((access & W_OK) != 0 ? writing : 0),
                     .flags = is_file ? 0 : protocol::open_directory},
                    {node}};
    system.ask(request, call);
}

} // namespace

// The attribute has the last word, since a restart can undo a change to it.
Permissions permissions_of(const Node& node, bool is_read_only) {
    Permissions shown = node.permissions.value_or(usual_permissions(node, is_read_only));
    if (node.kind == protocol::kind_file) {
        shown.mode = is_read_only ? shown.mode & ~S_IWUSR : shown.mode | S_IWUSR;
    }
    return shown;
}

void remember_permissions(FileSystem& system, const std::shared_ptr<Node>& node,
                          Permissions wanted) {
    const bool is_usual = wanted == usual_permissions(*node, (wanted.mode & S_IWUSR) == 0);
    system.nodes.set_permissions(node, is_usual ? std::nullopt : std::optional(wanted));
}

// The mark has to last even if the kernel forgets the node.
void watch_for_git(FileSystem& system, const std::shared_ptr<Node>& node, std::string_view old_name,
                   pid_t thread) {
    if (old_name == "config.lock" && node->name == "config") {
        node->git_thread = thread;
        system.nodes.set_permissions(node, permissions_of(*node, false));
    }
}

Result<Permissions> changed_permissions(const Node& node, pid_t thread, const struct stat& wanted,
                                        int which) {
    const Permissions old = permissions_of(node, false);
    const Permissions changed{(which & FUSE_SET_ATTR_MODE) != 0 ? wanted.st_mode & ALLPERMS
                                                                : old.mode,
                              (which & FUSE_SET_ATTR_UID) != 0 ? wanted.st_uid : old.owner,
                              (which & FUSE_SET_ATTR_GID) != 0 ? wanted.st_gid : old.group};
    const bool gives_away =
        changed.owner != user() || (changed.group != getgid() && group_member(changed.group) == 0);
    if ((gives_away && user() != 0) || is_test_by_git(node, thread, old.mode, changed.mode)) {
        return fail(EPERM);
    }
    return changed;
}

bool permits(const Node& node, int access) {
    const mode_t mode = permissions_of(node, false).mode;
    if (user() == 0) {
        return (access & X_OK) == 0 || node.kind != protocol::kind_file || (mode & 0111) != 0;
    }
    return (access & ~int(mode >> 6) & (R_OK | W_OK | X_OK)) == 0;
}

void add_permission_operations(fuse_lowlevel_ops& operations) {
    operations.access = on_access;
}

} // namespace proxy
