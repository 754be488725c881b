// What the FUSE operations share. They are in names, attributes, permissions, files, bytes and
// listing.cc.
//
// None of them waits. Each answers from what the proxy has, or asks the gateway and returns.
#pragma once

#include <fuse3/fuse_lowlevel.h>

#include "host/proxy/gateway.h"
#include "host/proxy/journal.h"
#include "host/proxy/open_file.h"
#include "host/proxy/spellings.h"
#include "host/proxy/workers.h"

namespace proxy {

// How long the kernel may keep attributes, and the names of directories. All changes pass through
// it, so this only bounds how long it hides a failed machine, or changes that a restart has undone.
inline constexpr double cache_seconds = 1;

// On an AMD processor, reads into one that began 16 bytes into a page took four times as long.
struct alignas(channel::page_bytes) ReadBuffer
    : std::array<std::byte, protocol::gateway_buffer_bytes> {};

struct KeptFile {
    std::shared_ptr<OpenFile> file;
    Clock::time_point until;
};

struct FileSystem {
    Image& image;
    Openers& openers;
    Backlog& backlog;
    Leases& leases;
    Gateway& gateway;
    Workers& readers;
    Journal& journal;
    const bool predictable; // else each lookup asks, and each open drops the file's pages

    Nodes nodes;
    Spellings spellings;
    std::unordered_map<std::uint64_t, std::shared_ptr<OpenFile>> files;
    std::vector<KeptFile> kept;
    std::uint64_t last_file = 0;
    std::uint64_t changes = 0; // counts all that a listing would show
    ReadBuffer read_buffer;

    static FileSystem& of(fuse_req_t request) {
        return *static_cast<FileSystem*>(fuse_req_userdata(request));
    }

    // The kernel names only what it was given.
    [[nodiscard]] std::shared_ptr<Node> node(fuse_ino_t id) const { return nodes.find(id); }
    [[nodiscard]] std::shared_ptr<OpenFile> file(const fuse_file_info& info) const {
        return files.at(info.fh);
    }

    // Makes a call for `request`. If that or `then` fails, the error is the reply.
    void ask(fuse_req_t request, Call call, std::function<Result<>(const Answer&)> then);

    // The reply says only whether the call succeeded.
    void ask(fuse_req_t request, Call call) {
        gateway.call(std::move(call), [request](const Result<Answer>& answer) {
            fuse_reply_err(request, answer ? 0 : answer.error());
        });
    }
};

// The gateway's latest word on a node. EIO if it is of another kind of file.
[[nodiscard]] Result<> learn(Node& node, const fs::Attributes& attributes);
[[nodiscard]] struct stat status_of(const Node& node, const fs::Attributes& attributes);

// What a file shows. A volume stores only whether it is read-only; the proxy remembers the rest.
[[nodiscard]] Permissions permissions_of(const Node& node, bool is_read_only);
void remember_permissions(FileSystem& system, const std::shared_ptr<Node>& node,
                          Permissions wanted);

// For a node that `thread` has just renamed.
void watch_for_git(FileSystem& system, const std::shared_ptr<Node>& node, std::string_view old_name,
                   pid_t thread);

// What a chmod or chown would leave, if it is allowed.
[[nodiscard]] Result<Permissions> changed_permissions(const Node& node, pid_t thread,
                                                      const struct stat& wanted, int which);

// Whether the node's mode allows that of R_OK, W_OK and X_OK. The stack has its own say.
[[nodiscard]] bool permits(const Node& node, int access);

// Whether the kernel can be given this as a name in a directory.
[[nodiscard]] bool is_valid_name(std::string_view name);

// Counts one lookup of a name, which the kernel knows as `asked`.
[[nodiscard]] Result<fuse_entry_param> enter(FileSystem& system, const Place& canonical,
                                             std::string_view asked,
                                             const fs::Attributes& attributes);

// Makes a name with `call`, and has `then` reply.
void make_name(fuse_req_t request, Call call, mode_t mode,
               std::function<void(const fuse_entry_param&, std::uint64_t value)> then);

[[nodiscard]] inline Call settlement() {
    return {{.operation = protocol::gateway_settle, .settle = 1}};
}

// Closes one of the gateway's files, and doesn't wait for that.
void close_number(FileSystem& system, std::uint64_t number, bool is_removed = false);

// A program that has looked a name up must be able to read that file, even if a rename replaces it
// first. So it is kept open until the kernel forgets it, or for a moment.
void keep_for_late_readers(FileSystem& system, const std::shared_ptr<Node>& node);
void release_kept(FileSystem& system);

void add_name_operations(fuse_lowlevel_ops& operations);
void add_attribute_operations(fuse_lowlevel_ops& operations);
void add_permission_operations(fuse_lowlevel_ops& operations);
void add_file_operations(fuse_lowlevel_ops& operations);
void add_byte_operations(fuse_lowlevel_ops& operations);
void add_listing_operations(fuse_lowlevel_ops& operations);

inline void FileSystem::ask(fuse_req_t request, Call call,
                            std::function<Result<>(const Answer&)> then) {
    gateway.call(std::move(call), [request, then = std::move(then)](const Result<Answer>& answer) {
        if (const Result<> handled = answer ? then(*answer) : fail(answer.error()); !handled) {
            fuse_reply_err(request, handled.error());
        }
    });
}

} // namespace proxy
