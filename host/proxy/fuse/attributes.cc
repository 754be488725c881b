// The attributes of files and of the volume.
#include <sys/statvfs.h>

#include "host/proxy/fuse/face.h"

namespace proxy {
namespace {

std::int64_t time_to_set(const timespec& time, bool is_given, bool is_now) {
    return is_now ? protocol::time_now : is_given ? from_timespec(time) : protocol::time_keep;
}

void reply_attributes(fuse_req_t request, const Node& node, const fs::Attributes& attributes) {
    const struct stat status = status_of(Face::of(request), node, attributes);
    fuse_reply_attr(request, &status, cache_seconds);
}

// `cp -p` and `sed -i` give a file its owner and then its ACL, which Linux lets only the owner set.
// So it is told that the caller still is, in attributes that are too old for any stat to show.
void reply_as_callers(fuse_req_t request, const Node& node, const fs::Attributes& attributes) {
    struct stat status = status_of(Face::of(request), node, attributes);
    status.st_uid = fuse_req_ctx(request)->uid;
    fuse_reply_attr(request, &status, 0);
}

void on_get_attributes(fuse_req_t request, fuse_ino_t id, fuse_file_info* /*info*/) {
    Face& face = Face::of(request);
    const NodePointer node = face.node(id);
    face.tree.status(node, replying(request, [request, node](const fs::Attributes& attributes) {
                         reply_attributes(request, *node, attributes);
                     }));
}

void on_set_attributes(fuse_req_t request, fuse_ino_t id, struct stat* wanted, int which,
                       fuse_file_info* info) {
    const auto has = [which](int flag) { return (which & flag) != 0; };
    Face& face = Face::of(request);
    const NodePointer node = face.node(id);
    const Result<Permissions> permissions = changed_permissions(request, *node, *wanted, which);
    if (!permissions) {
        return refuse(request, permissions.error());
    }
    if (has(FUSE_SET_ATTR_SIZE) && info == nullptr && !permits(face, *node, W_OK)) {
        return refuse(request, EACCES);
    }
    const bool sets_mode =
        has(FUSE_SET_ATTR_MODE) || permissions->mode != permissions_of(face, *node).mode;
    const Ask::Change change{
        .resizes = has(FUSE_SET_ATTR_SIZE) ? 1U : 0U,
        .mask = (sets_mode ? protocol::field_mode : 0) |
                (has(FUSE_SET_ATTR_UID) ? protocol::field_owner : 0) |
                (has(FUSE_SET_ATTR_GID) ? protocol::field_group : 0),
        .values = {.size = fs::Offset(wanted->st_size),
                   .modified = time_to_set(wanted->st_mtim, has(FUSE_SET_ATTR_MTIME),
                                           has(FUSE_SET_ATTR_MTIME_NOW)),
                   .accessed = time_to_set(wanted->st_atim, has(FUSE_SET_ATTR_ATIME),
                                           has(FUSE_SET_ATTR_ATIME_NOW)),
                   .mode = permissions->mode,
                   .owner = permissions->owner,
                   .group = permissions->group}};
    const auto reply = [=, &face, mask = change.mask](const fs::Attributes& attributes) {
        if (mask != 0) {
            remember_permissions(face, node, *permissions);
        }
        acts_for_owner(face, *node) ? reply_as_callers(request, *node, attributes)
                                    : reply_attributes(request, *node, attributes);
    };
    face.tree.change(node, face.file(info), change, replying(request, reply));
}

// A tree may have several volumes.
void on_volume(fuse_req_t request, fuse_ino_t id) {
    Face& face = Face::of(request);
    Node* directory = face.node(id).get();
    if (directory->is_removed()) {
        directory = face.tree.root().get();
    } else if (!directory->is_directory()) {
        directory = directory->parent();
    }
    face.tree.volume(
        directory->shared_from_this(), replying(request, [request](const fs::VolumeStatus& volume) {
            struct statvfs status{};
            status.f_bsize = status.f_frsize = volume.block_size;
            status.f_blocks = volume.blocks;
            status.f_bfree = status.f_bavail = volume.free_blocks;
            status.f_files = volume.files;
            status.f_ffree = status.f_favail = std::min(volume.free_files, volume.files);
            status.f_namemax = std::min<std::uint64_t>(volume.max_name, NAME_MAX);
            fuse_reply_statfs(request, &status);
        }));
}

} // namespace

// A volume's own numbers where they last, with high bits that tell the volumes of a view apart.
ino_t inode_number(const Face& face, const Node& node) {
    const Node& root = *face.tree.root();
    if (!node.has_inode() && !root.has_inode()) {
        return node.id;
    }
    const std::uint64_t top = root.has_inode() ? fs::volume_number(root.identity) : 0;
    const std::uint64_t number = (fs::volume_number(node.identity) ^ top)
                                     << protocol::identity_bits |
                                 (node.has_inode() ? fs::file_number(node.identity) : node.id);
    return number != 0 ? number : ~ino_t{0}; // a listing skips the number 0
}

struct stat status_of(const Face& face, const Node& node, const fs::Attributes& attributes) {
    const Permissions permissions = permissions_of(face, node, fs::is_read_only(attributes));
    struct stat status{};
    status.st_ino = inode_number(face, node);
    status.st_mode = file_types.at(node.kind) | permissions.mode;
    // For a directory, 1 says that they aren't counted.
    status.st_nlink = node.has_inode() ? attributes.links : node.is_removed() ? 0 : 1;
    status.st_uid = permissions.owner;
    status.st_gid = permissions.group;
    status.st_rdev = to_dev(attributes.device);
    status.st_size = off_t(attributes.size);
    status.st_blocks = blkcnt_t((attributes.allocated + 511) / 512);
    status.st_blksize = protocol::gateway_buffer_bytes;
    status.st_atim = to_timespec(attributes.accessed);
    status.st_mtim = to_timespec(attributes.modified);
    status.st_ctim =
        node.stores(protocol::field_changed) ? to_timespec(attributes.changed) : status.st_mtim;
    return status;
}

void add_attribute_operations(fuse_lowlevel_ops& operations) {
    operations.getattr = on_get_attributes;
    operations.setattr = on_set_attributes;
    operations.statfs = on_volume;
}

} // namespace proxy
