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

std::shared_ptr<OpenFile> adopt(const std::shared_ptr<Node>& node, std::uint64_t number,
                                fs::Rights rights) {
    auto file = std::make_shared<OpenFile>(node, number, rights);
    node->open_files.push_back(file.get());
    return file;
}

void let_go(FileSystem& system, OpenFile& file) {
    if (--file.users == 0) {
        std::erase(file.node->open_files, &file);
        close_number(system, file.number, file.node->is_removed());
    }
}

fuse_file_info hand_out(FileSystem& system, const std::shared_ptr<OpenFile>& file) {
    ++file->users;
    system.files[++system.last_file] = file;
    Node& node = *file->node;
    fuse_file_info info{};
    info.fh = system.last_file;
    info.keep_cache = system.predictable && node.kind == protocol::kind_file &&
                      !std::exchange(node.replaced, false);
    info.noflush = !fs::includes(file->rights, protocol::right_write);
    return info;
}

void close_file(FileSystem& system, const fuse_file_info& info) {
    let_go(system, *system.file(info));
    system.files.erase(info.fh);
}

// Null if there is no way.
std::shared_ptr<OpenFile> open_removed(const std::shared_ptr<Node>& node,
                                       const protocol::GatewayRequest& how) {
    if (node->kind == protocol::kind_directory) {
        return adopt(node, 0, 0); // the kernel lists it as empty by itself
    }
    return (how.flags & protocol::open_truncate) == 0 ? node->open_file(how.rights) : nullptr;
}

Result<std::shared_ptr<OpenFile>> take_opened(FileSystem& system, const std::shared_ptr<Node>& node,
                                              const protocol::GatewayRequest& how,
                                              const Result<Answer>& answer) {
    if (!answer) {
        node->outdated = true; // it may be gone, so the next lookup has to ask
        const auto file = node->is_removed() ? open_removed(node, how) : nullptr;
        return file != nullptr ? Result<std::shared_ptr<OpenFile>>(file) : fail(answer.error());
    }
    if (!learn(*node, answer->attributes)) {
        close_number(system, answer->value);
        return fail(EIO);
    }
    system.changes += (how.flags & protocol::open_truncate) != 0 ? 1 : 0;
    return adopt(node, answer->value, how.rights);
}

void open_node(fuse_req_t request, fuse_ino_t id, const protocol::GatewayRequest& how) {
    FileSystem& system = FileSystem::of(request);
    const auto node = system.node(id);
    if (fs::includes(how.rights, protocol::right_read) && !permits(*node, R_OK)) {
        return void(fuse_reply_err(request, EACCES));
    }
    system.gateway.call({how, {node}}, [=, &system](const Result<Answer>& answer) {
        const auto file = take_opened(system, node, how, answer);
        if (!file) {
            return void(fuse_reply_err(request, file.error()));
        }
        const fuse_file_info info = hand_out(system, *file);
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

Call creation(fuse_req_t request, fuse_ino_t directory, const char* name, int flags, mode_t mode) {
    Call call{open_request(flags), {FileSystem::of(request).node(directory), name}};
    call.request.flags |= protocol::open_create |
                          ((flags & O_EXCL) != 0 ? protocol::open_exclusive : 0) |
                          ((mode & S_IWUSR) == 0 ? protocol::create_read_only : 0);
    call.is_alone = !fs::includes(call.request.rights, protocol::right_write);
    return call;
}

void on_create(fuse_req_t request, fuse_ino_t directory, const char* name, mode_t mode,
               fuse_file_info* wanted) {
    FileSystem& system = FileSystem::of(request);
    const Call call = creation(request, directory, name, wanted->flags, mode);
    const fs::Rights rights = call.request.rights;
    make_name(request, call, mode,
              [=, &system](const fuse_entry_param& entry, std::uint64_t number) {
                  const fuse_file_info info =
                      hand_out(system, adopt(system.node(entry.ino), number, rights));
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
    Call call = creation(request, directory, name, O_WRONLY | O_EXCL, mode);
    call.is_alone = true;
    make_name(request, std::move(call), mode,
              [=, &system](const fuse_entry_param& entry, std::uint64_t number) {
                  close_number(system, number);
                  if (fuse_reply_entry(request, &entry) != 0) {
                      system.nodes.forget(entry.ino, 1);
                  }
              });
}

// Each close(2) waits for this, while the release comes later, and perhaps after an umount.
void on_close(fuse_req_t request, fuse_ino_t /*id*/, fuse_file_info* info) {
    FileSystem& system = FileSystem::of(request);
    if (!fs::includes(system.file(*info)->rights, protocol::right_write) ||
        system.backlog.is_whole() || system.openers.are_held()) {
        return void(fuse_reply_err(request, 0));
    }
    system.ask(request, settlement());
}

void on_release(fuse_req_t request, fuse_ino_t /*id*/, fuse_file_info* info) {
    close_file(FileSystem::of(request), *info);
    fuse_reply_err(request, 0);
}

// The stack's flush ends in the disk's, which covers what was written under leases too.
void on_sync(fuse_req_t request, fuse_ino_t /*id*/, int /*only_data*/, fuse_file_info* info) {
    FileSystem& system = FileSystem::of(request);
    const Call call{{.operation = protocol::gateway_flush, .file = system.file(*info)->number}};
    if (call.request.file == 0) { // a removed directory
        return void(fuse_reply_err(request, 0));
    }
    system.ask(request, call);
}

} // namespace

// The kernel passes no error of this on. The next fsync, or the unmount, reports a loss.
void close_number(FileSystem& system, std::uint64_t number, bool is_removed) {
    if (number != 0) {
        system.gateway.call({.request = {.operation = protocol::gateway_close, .file = number},
                             .is_alone = is_removed},
                            [](const Result<Answer>& /*answer*/) {});
    }
}

void keep_for_late_readers(FileSystem& system, const std::shared_ptr<Node>& node) {
    // While it is kept, the image can't be made whole.
    if (node->kind != protocol::kind_file || !system.openers.are_held()) {
        return;
    }
    const protocol::GatewayRequest how = open_request(O_RDONLY);
    system.gateway.call({how, {node}}, [=, &system](const Result<Answer>& answer) {
        if (const auto file = take_opened(system, node, how, answer)) {
            ++(*file)->users;
            system.kept.push_back({*file, Clock::now() + std::chrono::seconds(1)});
        }
    });
}

void release_kept(FileSystem& system) {
    std::erase_if(system.kept, [&system](const KeptFile& kept) {
        const bool is_over = kept.file->node->lookups == 0 || Clock::now() > kept.until;
        if (is_over) {
            let_go(system, *kept.file);
        }
        return is_over;
    });
}

void add_file_operations(fuse_lowlevel_ops& operations) {
    operations.open = on_open;
    operations.opendir = on_open_directory;
    operations.create = on_create;
    operations.mknod = on_make_node;
    operations.flush = on_close;
    operations.release = operations.releasedir = on_release;
    operations.fsync = operations.fsyncdir = on_sync;
}

} // namespace proxy
