// What the FUSE operations share. Each puts one of the kernel's requests to the tree, and replies
// when that has answered. They are in names, rename, attributes, permissions, extended, files,
// bytes and listing.cc.
//
// Advisory locks are the kernel's own. It has one inode for all names of a file, and the gateway is
// the stack's only app, so it sees every lock, and can wait for one and find deadlocks too.
#pragma once

#include <fuse3/fuse_lowlevel.h>

#include "host/proxy/fuse/mount_options.h"
#include "host/proxy/fuse/spellings.h"
#include "host/proxy/tree/posix.h"
#include "host/proxy/tree/tree.h"

namespace proxy {

// How long the kernel may keep attributes and names.
inline constexpr double cache_seconds = longest_kept.count();

struct KeptFile {
    FilePointer file;
    Clock::time_point until;
};

struct Face {
    Tree& tree;
    const bool linux_checks_modes; // default_permissions: see permissions.cc
    const bool linux_checks_acls;
    const bool never_changes;
    const Ownership ownership;

    Inodes inodes{tree.root()};
    Spellings spellings;
    std::unordered_map<std::uint64_t, bool> has_spellings; // by volume, where a view joins several
    std::unordered_map<std::uint64_t, FilePointer> files;
    std::vector<KeptFile> kept;
    std::uint64_t last_file = 0;
    Clock::time_point last_name_given{};   // to the kernel, or that of an absent one
    std::uint32_t further_start_flags = 0; // see session.cc

    static Face& of(fuse_req_t request) { return *static_cast<Face*>(fuse_req_userdata(request)); }

    // The kernel names only what it was given.
    [[nodiscard]] NodePointer node(fuse_ino_t id) const { return inodes.find(id); }
    [[nodiscard]] FilePointer file(const fuse_file_info* info) const {
        return info != nullptr ? files.at(info->fh) : nullptr;
    }
};

inline void refuse(fuse_req_t request, int error) {
    fuse_reply_err(request, error);
}

// A `then` for the tree: an error is the reply, and else `reply` makes it from the value.
auto replying(fuse_req_t request, auto reply) {
    return [request, reply = std::move(reply)](const auto& result) {
        result ? void(reply(*result)) : refuse(request, result.error());
    };
}

// The reply says only whether the call succeeded.
inline auto acknowledging(fuse_req_t request) {
    return [request](const auto& result) { fuse_reply_err(request, result ? 0 : result.error()); };
}

[[nodiscard]] inline pid_t thread_of(fuse_req_t request) {
    return fuse_req_ctx(request)->pid;
}

// attributes.cc

[[nodiscard]] ino_t inode_number(const Face& face, const Node& node);
[[nodiscard]] struct stat status_of(const Face& face, const Node& node,
                                    const fs::Attributes& attributes);

// permissions.cc

// What a node shows: what the volume stores, and for the rest what the proxy remembers.
[[nodiscard]] Permissions permissions_of(const Face& face, const Node& node,
                                         bool is_read_only = false);
void remember_permissions(Face& face, const NodePointer& node, Permissions wanted);

// For what the caller makes in `directory`.
[[nodiscard]] protocol::Creation creation_by(fuse_req_t request, const Node& directory,
                                             mode_t mode);

// For a node that `thread` has just renamed.
void watch_for_git(Face& face, const NodePointer& node, std::string_view old_name, pid_t thread);

// Whether the node is another user's, and the one who has mounted acts with that user's rights.
[[nodiscard]] bool acts_for_owner(const Face& face, const Node& node);

// What a chmod or chown would leave, if it is allowed.
[[nodiscard]] Result<Permissions> changed_permissions(fuse_req_t request, const Node& node,
                                                      const struct stat& wanted, int which);

// Whether the node's mode allows that of R_OK, W_OK and X_OK. The stack has its own say.
[[nodiscard]] bool permits(const Face& face, const Node& node, int access);

// Whether permits() lets everybody look names up, whatever a directory's mode becomes.
[[nodiscard]] bool is_search_free(const Face& face);

// names.cc

// Counts one lookup of a name, which the kernel knows as `asked`.
[[nodiscard]] fuse_entry_param give_entry(Face& face, const Entry& entry, std::string_view asked);
[[nodiscard]] fuse_entry_param give_new_entry(Face& face, const Entry& entry,
                                              std::string_view asked,
                                              const protocol::Creation& made);
void reply_entry(fuse_req_t request, const fuse_entry_param& entry);

// For a change to a directory. The kernel holds its lock, so the spelling stays true meanwhile.
void with_spelling(fuse_req_t request, const Place& place,
                   std::function<void(const Spelled&)> then);

// files.cc

void make_file(fuse_req_t request, const Place& place, mode_t mode);

// A program that has looked a name up must be able to read that file, even if a rename replaces it
// first. So it is kept open until the kernel forgets it, or for a moment.
void keep_for_late_readers(Face& face, const NodePointer& node);
void release_kept(Face& face);

void add_name_operations(fuse_lowlevel_ops& operations);
void add_rename_operations(fuse_lowlevel_ops& operations);
void add_attribute_operations(fuse_lowlevel_ops& operations);
void add_permission_operations(fuse_lowlevel_ops& operations);
void add_extended_operations(fuse_lowlevel_ops& operations);
void add_file_operations(fuse_lowlevel_ops& operations);
void add_byte_operations(fuse_lowlevel_ops& operations);
void add_listing_operations(fuse_lowlevel_ops& operations);

} // namespace proxy
