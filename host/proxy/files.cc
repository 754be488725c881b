// Opening, flushing and closing files and directories. Each open is one of the gateway's.
#include <fcntl.h>

#include "host/proxy/file_system.h"

namespace proxy {
namespace {

protocol::GatewayRequest open_request(int flags) {
    const int access = flags & O_ACCMODE;
    const bool truncates = (flags & O_TRUNC) != 0;
    return {.operation = protocol::gateway_open,
            .rights = (access != O_WRONLY ? fs::read_rights : 0) |
                      (access != O_RDONLY || truncates ? fs::write_rights : 0),
            .flags = truncates ? protocol::open_truncate : 0};
}

void close_file(FileSystem& system, const fuse_file_info& info) {
    const auto file = system.file(info);
    std::erase(file->node->open_files, file.get());
    system.files.erase(info.fh);
    close_number(system, file->number);
}

fuse_file_info adopt(FileSystem& system, const std::shared_ptr<Node>& node, std::uint64_t number,
                     fs::Rights rights) {
    const auto file = std::make_shared<OpenFile>(OpenFile{node, number, rights});
    node->open_files.push_back(file.get());
    system.files[++system.last_file] = file;
    fuse_file_info info{};
    info.fh = system.last_file;
    info.keep_cache = node->kind == protocol::kind_file && !std::exchange(node->replaced, false);
    return info;
}

void open_node(fuse_req_t request, fuse_ino_t id, const protocol::GatewayRequest& how) {
    FileSystem& system = FileSystem::of(request);
    const auto node = system.node(id);
    if (node->misnamed) {
        return void(fuse_reply_err(request, ESTALE));
    }
    system.gateway.call({how, {node}}, [=, &system](const Result<Answer>& answer) {
        if (!answer || !learn(*node, answer->attributes)) {
            if (answer) {
                close_number(system, answer->value);
            }
            node->outdated = true; // it may be gone, so the next lookup has to ask
            return void(fuse_reply_err(request, answer ? EIO : answer.error()));
        }
        system.changes += (how.flags & protocol::open_truncate) != 0 ? 1 : 0;
        const fuse_file_info info = adopt(system, node, answer->value, how.rights);
        if (fuse_reply_open(request, &info) != 0) {
            close_file(system, info);
        }
    });
}

void on_open(fuse_req_t request, fuse_ino_t id, fuse_file_info* info) {
    open_node(request, id, open_request(info->flags));
}

void on_open_directory(fuse_req_t request, fuse_ino_t id, fuse_file_info* /*info*/) {
    open_node(request, id,
              {.operation = protocol::gateway_open,
               .rights = fs::read_rights,
               .flags = protocol::open_directory});
}

Call creation(fuse_req_t request, fuse_ino_t directory, const char* name, int flags) {
    Call call{open_request(flags), {FileSystem::of(request).node(directory), name}};
    call.request.flags |=
        protocol::open_create | ((flags & O_EXCL) != 0 ? protocol::open_exclusive : 0);
    return call;
}

void on_create(fuse_req_t request, fuse_ino_t directory, const char* name, mode_t /*mode*/,
               fuse_file_info* wanted) {
    FileSystem& system = FileSystem::of(request);
    const Call call = creation(request, directory, name, wanted->flags);
    const fs::Rights rights = call.request.rights;
    make_name(request, call, [=, &system](const fuse_entry_param& entry, std::uint64_t number) {
        const fuse_file_info info = adopt(system, system.node(entry.ino), number, rights);
        if (fuse_reply_create(request, &entry, &info) != 0) {
            close_file(system, info);
            system.nodes.forget(entry.ino, 1);
        }
    });
}

void on_make_node(fuse_req_t request, fuse_ino_t directory, const char* name, mode_t mode,
                  dev_t /*device*/) {
    if (!S_ISREG(mode)) {
        return void(fuse_reply_err(request, EPERM));
    }
    FileSystem& system = FileSystem::of(request);
    make_name(request, creation(request, directory, name, O_WRONLY | O_EXCL),
              [=, &system](const fuse_entry_param& entry, std::uint64_t number) {
                  close_number(system, number);
                  if (fuse_reply_entry(request, &entry) != 0) {
                      system.nodes.forget(entry.ino, 1);
                  }
              });
}

void on_release(fuse_req_t request, fuse_ino_t /*id*/, fuse_file_info* info) {
    close_file(FileSystem::of(request), *info);
    fuse_reply_err(request, 0);
}

// The stack's flush ends in the disk's, which covers what was written under leases too.
void on_sync(fuse_req_t request, fuse_ino_t /*id*/, int /*only_data*/, fuse_file_info* info) {
    FileSystem& system = FileSystem::of(request);
    const Call call{{.operation = protocol::gateway_flush, .file = system.file(*info)->number}};
    system.ask(request, call, [request](const Answer& /*answer*/) -> Result<> {
        fuse_reply_err(request, 0);
        return {};
    });
}

} // namespace

// The kernel passes no error of this on. The next fsync, or the unmount, reports a loss.
void close_number(FileSystem& system, std::uint64_t number) {
    system.gateway.call({{.operation = protocol::gateway_close, .file = number}},
                        [](const Result<Answer>& /*answer*/) {});
}

void add_file_operations(fuse_lowlevel_ops& operations) {
    operations.open = on_open;
    operations.opendir = on_open_directory;
    operations.create = on_create;
    operations.mknod = on_make_node;
    operations.release = operations.releasedir = on_release;
    operations.fsync = operations.fsyncdir = on_sync;
}

} // namespace proxy
