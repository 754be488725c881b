// Reading and writing, and finding, making and filling holes.
#include <fcntl.h>

#include "host/proxy/fuse/face.h"

namespace proxy {
namespace {

void on_read(fuse_req_t request, fuse_ino_t /*id*/, std::size_t length, off_t offset,
             fuse_file_info* info) {
    Face& face = Face::of(request);
    face.tree.read(face.file(info), {fs::Offset(offset), length},
                   replying(request, [request](fs::ConstBytes bytes) {
                       fuse_reply_buf(request, reinterpret_cast<const char*>(bytes.data()),
                                      bytes.size());
                   }));
}

void on_write(fuse_req_t request, fuse_ino_t /*id*/, const char* text, std::size_t length,
              off_t offset, fuse_file_info* info) {
    Face& face = Face::of(request);
    face.tree.write(
        face.file(info), offset, std::as_bytes(std::span(text, length)), info->writepage != 0,
        replying(request, [request](std::size_t count) { fuse_reply_write(request, count); }));
}

// For a file whose volume, or whose layers, can't tell where its holes are.
void seek_without_holes(fuse_req_t request, const NodePointer& node, off_t offset, int whence) {
    Face::of(request).tree.status(node, replying(request, [=](const fs::Attributes& attributes) {
                                      const auto end = off_t(attributes.size);
                                      if (offset >= end) {
                                          return refuse(request, ENXIO);
                                      }
                                      fuse_reply_lseek(request, whence == SEEK_DATA ? offset : end);
                                  }));
}

// Only SEEK_DATA and SEEK_HOLE come here. After ENOSYS, Linux takes every file for all data.
void on_seek(fuse_req_t request, fuse_ino_t /*id*/, off_t offset, int whence,
             fuse_file_info* info) {
    Face& face = Face::of(request);
    if (!face.tree.has(protocol::volume_has_holes) || offset < 0) {
        return refuse(request, offset < 0 ? ENXIO : ENOSYS);
    }
    const FilePointer file = face.file(info);
    const fs::call::Seek seek{.offset = fs::Offset(offset),
                              .wanted =
                                  whence == SEEK_DATA ? protocol::seek_data : protocol::seek_hole};
    // A file that is open only for writing lacks the right to seek, so it is reached by its name.
    const bool reads = fs::includes(file->rights, protocol::right_read);
    face.tree.ask(file->node, reads ? file : nullptr, seek, [=](const auto& sought) {
        if (!sought && (sought.error() == ENOTSUP || (!reads && sought.error() != ENXIO))) {
            return seek_without_holes(request, file->node, offset, whence);
        }
        if (!sought || sought->found < fs::Offset(offset) || sought->found >= fs::max_offset) {
            return refuse(request, sought ? EIO : sought.error());
        }
        fuse_reply_lseek(request, off_t(sought->found));
    });
}

void on_allocate(fuse_req_t request, fuse_ino_t /*id*/, int mode, off_t start, off_t size,
                 fuse_file_info* info) {
    Face& face = Face::of(request);
    const FilePointer file = face.file(info);
    const auto offset = fs::Offset(start);
    const auto length = fs::Offset(size);
    if (mode == (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE)) {
        face.tree.ask(file->node, file, fs::call::Punch{offset, length}, acknowledging(request));
    } else if ((mode & ~FALLOC_FL_KEEP_SIZE) == 0) {
        const fs::call::Allocate allocate{offset, length,
                                          mode != 0 ? protocol::allocate_keeps_size : 0};
        face.tree.ask(file->node, file, allocate, acknowledging(request));
    } else {
        refuse(request, EOPNOTSUPP);
    }
}

} // namespace

void add_byte_operations(fuse_lowlevel_ops& operations) {
    operations.read = on_read;
    operations.write = on_write;
    operations.lseek = on_seek;
    operations.fallocate = on_allocate;
}

} // namespace proxy
