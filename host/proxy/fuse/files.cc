// Opening, flushing and closing files and directories.
#include <fcntl.h>

#include "host/proxy/fuse/face.h"

namespace proxy {
namespace {

fs::Rights rights_for(int flags) {
    const int access = flags & O_ACCMODE;
    return (access != O_WRONLY ? fs::read_rights : 0) |
           (access != O_RDONLY || (flags & O_TRUNC) != 0 ? fs::write_rights : 0);
}

std::uint64_t flags_for(int flags) {
    return ((flags & O_TRUNC) != 0 ? protocol::open_truncate : 0) |
           ((flags & O_EXCL) != 0 ? protocol::open_exclusive : 0);
}

// Linux asks for holes without first writing what was changed through a mapping, so `cp` would skip
// those bytes. An open that drops a file's pages writes them.
bool may_hide_data(const Face& face, const OpenFile& opened) {
    return face.tree.has(protocol::volume_has_holes) &&
           std::ranges::any_of(opened.node->open_files, [&](const OpenFile* other) {
               return other != &opened && other->rights == fs::all_rights;
           });
}

fuse_file_info hand_out(Face& face, const FilePointer& file) {
    face.files[++face.last_file] = file;
    Node& node = *file->node;
    fuse_file_info info{};
    info.fh = face.last_file;
    info.keep_cache = face.tree.predictable && node.kind == protocol::kind_file &&
                      !std::exchange(node.replaced, false) && !may_hide_data(face, *file);
    info.noflush = !fs::includes(file->rights, protocol::right_write);
    return info;
}

void close_file(Face& face, const fuse_file_info& info) {
    face.tree.close(*face.file(&info));
    face.files.erase(info.fh);
}

void open_node(fuse_req_t request, fuse_ino_t id, fs::Rights rights, std::uint64_t flags,
               bool reads_ahead = false) {
    Face& face = Face::of(request);
    const NodePointer node = face.node(id);
    if (!permits(face, *node,
                 (fs::includes(rights, protocol::right_read) ? R_OK : 0) |
                     (fs::includes(rights, protocol::right_write) ? W_OK : 0))) {
        return refuse(request, EACCES);
    }
    face.tree.open(node, rights, flags,
                   replying(request,
                            [request, &face](const FilePointer& file) {
                                const fuse_file_info info = hand_out(face, file);
                                if (fuse_reply_open(request, &info) != 0) {
                                    close_file(face, info);
                                }
                            }),
                   reads_ahead);
}

void on_open(fuse_req_t request, fuse_ino_t id, fuse_file_info* info) {
    open_node(request, id, rights_for(info->flags), flags_for(info->flags & O_TRUNC),
              (info->flags & (O_ACCMODE | O_TRUNC | O_DIRECT)) == O_RDONLY);
}

void on_open_directory(fuse_req_t request, fuse_ino_t id, fuse_file_info* /*info*/) {
    open_node(request, id, fs::read_rights, protocol::open_directory);
}

// Linux takes the name for absent, and so has checked no file's mode. If a file is there after all,
// as spellings.h or a second path can bring about, ESTALE makes it look again.
void create_file(fuse_req_t request, const Place& place, mode_t mode, int flags,
                 std::function<void(const fuse_entry_param&, const FilePointer&)> reply) {
    Face& face = Face::of(request);
    with_spelling(request, place, [=, &face](const Spelled& name) {
        const protocol::Creation made = creation_by(request, *name.directory, mode);
        const auto then = [=, &face](const Result<Created>& created) {
            if (!created) {
                const bool was_hidden = created.error() == EEXIST && (flags & O_EXCL) == 0;
                return refuse(request, was_hidden ? ESTALE : created.error());
            }
            reply(give_new_entry(face, created->entry, name.asked, made), created->file);
        };
        face.tree.create(name, rights_for(flags),
                         flags_for(face.linux_checks_modes ? flags | O_EXCL : flags), made, then);
    });
}

void on_create(fuse_req_t request, fuse_ino_t directory, const char* name, mode_t mode,
               fuse_file_info* wanted) {
    Face& face = Face::of(request);
    create_file(request, {face.node(directory), name}, mode, wanted->flags,
                [request, &face](const fuse_entry_param& entry, const FilePointer& file) {
                    const fuse_file_info info = hand_out(face, file);
                    if (fuse_reply_create(request, &entry, &info) != 0) {
                        close_file(face, info);
                        face.inodes.forget(entry.ino, 1);
                    }
                });
}

// Each close(2) waits for this, while the release comes later, and perhaps after an umount.
void on_close(fuse_req_t request, fuse_ino_t /*id*/, fuse_file_info* info) {
    Face& face = Face::of(request);
    face.tree.finish_writing(*face.file(info), acknowledging(request));
}

void on_release(fuse_req_t request, fuse_ino_t /*id*/, fuse_file_info* info) {
    close_file(Face::of(request), *info);
    fuse_reply_err(request, 0);
}

void on_sync(fuse_req_t request, fuse_ino_t /*id*/, int /*only_data*/, fuse_file_info* info) {
    Face& face = Face::of(request);
    face.tree.flush(*face.file(info), acknowledging(request));
}

} // namespace

void make_file(fuse_req_t request, const Place& place, mode_t mode) {
    create_file(request, place, mode, O_RDONLY | O_EXCL,
                [request](const fuse_entry_param& entry, const FilePointer& file) {
                    Face::of(request).tree.close(*file);
                    reply_entry(request, entry);
                });
}

void keep_for_late_readers(Face& face, const NodePointer& node) {
    if (node->kind == protocol::kind_file && face.tree.may_keep_removed_files()) {
        face.tree.open(node, fs::read_rights, 0, [&face](const Result<FilePointer>& file) {
            if (file) {
                face.kept.push_back({*file, Clock::now() + std::chrono::seconds(1)});
            }
        });
    }
}

void release_kept(Face& face) {
    std::erase_if(face.kept, [&face](const KeptFile& kept) {
        const bool is_over = kept.file->node->lookups == 0 || Clock::now() > kept.until;
        if (is_over) {
            face.tree.close(*kept.file);
        }
        return is_over;
    });
}

void add_file_operations(fuse_lowlevel_ops& operations) {
    operations.open = on_open;
    operations.opendir = on_open_directory;
    operations.create = on_create;
    operations.flush = on_close;
    operations.release = operations.releasedir = on_release;
    operations.fsync = operations.fsyncdir = on_sync;
}

} // namespace proxy
