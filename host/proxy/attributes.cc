// The attributes of files and of the volume.
#include <sys/statvfs.h>

#include "host/proxy/file_system.h"

namespace proxy {
namespace {

constexpr std::int64_t nanoseconds_per_second = 1'000'000'000;

timespec to_timespec(std::int64_t time) {
    time = std::max<std::int64_t>(time, 0);
    return {time / nanoseconds_per_second, time % nanoseconds_per_second};
}

std::int64_t time_to_set(const timespec& time, bool is_given, bool is_now) {
    constexpr std::int64_t last_second = INT64_MAX / nanoseconds_per_second - 1;
    if (!is_given || is_now) {
        return is_now ? protocol::time_now : protocol::time_keep;
    }
    return std::clamp<std::int64_t>(time.tv_sec, 0, last_second) * nanoseconds_per_second +
           time.tv_nsec;
}

void reply_attributes(fuse_req_t request, const Node& node, const fs::Attributes& attributes) {
    const struct stat status = status_of(node, attributes);
    fuse_reply_attr(request, &status, cache_seconds);
}

// `permissions` become the node's if the call succeeds.
void ask_for_attributes(fuse_req_t request, const std::shared_ptr<Node>& node, Call call,
                        std::optional<Permissions> permissions = std::nullopt) {
    FileSystem& system = FileSystem::of(request);
    const bool is_change = call.request.operation == protocol::gateway_change;
    node->outdated = false; // a write from now on may come too late for the answer
    system.ask(request, std::move(call), [=, &system](const Answer& answer) -> Result<> {
        system.changes += is_change ? 1 : 0;
        TRY(learn(*node, answer.attributes));
        if (permissions) {
            remember_permissions(system, node, *permissions);
        }
        reply_attributes(request, *node, answer.attributes);
        return {};
    });
}

void on_get_attributes(fuse_req_t request, fuse_ino_t id, fuse_file_info* /*info*/) {
    const FileSystem& system = FileSystem::of(request);
    const auto node = system.node(id);
    if (node->is_removed() && node->kind == protocol::kind_directory) {
        return reply_attributes(request, *node, {}); // it is somebody's working directory
    }
    if (!node->outdated && !node->is_removed()) {
        if (const auto attributes = system.gateway.shown(*node)) {
            return reply_attributes(request, *node, *attributes);
        }
    }
    ask_for_attributes(request, node, {{.operation = protocol::gateway_status}, {node}});
}

void on_set_attributes(fuse_req_t request, fuse_ino_t id, struct stat* wanted, int which,
                       fuse_file_info* info) {
    const auto has = [which](int flag) { return (which & flag) != 0; };
    const FileSystem& system = FileSystem::of(request);
    const auto node = system.node(id);
    Call call{{.operation = protocol::gateway_change,
               .file = info != nullptr ? system.file(*info)->number : 0,
               .accessed = time_to_set(wanted->st_atim, has(FUSE_SET_ATTR_ATIME),
                                       has(FUSE_SET_ATTR_ATIME_NOW)),
               .modified = time_to_set(wanted->st_mtim, has(FUSE_SET_ATTR_MTIME),
                                       has(FUSE_SET_ATTR_MTIME_NOW))},
              {info != nullptr ? nullptr : node}};
    if (has(FUSE_SET_ATTR_SIZE)) {
        call.request.flags = protocol::change_size;
        call.request.size = wanted->st_size;
    }
    if (!has(FUSE_SET_ATTR_MODE | FUSE_SET_ATTR_UID | FUSE_SET_ATTR_GID)) {
        return ask_for_attributes(request, node, std::move(call));
    }
    const Result<Permissions> permissions =
        changed_permissions(*node, fuse_req_ctx(request)->pid, *wanted, which);
    if (!permissions) {
        return void(fuse_reply_err(request, permissions.error()));
    }
    if (has(FUSE_SET_ATTR_MODE) && node->kind == protocol::kind_file) {
        call.request.flags |= (permissions->mode & S_IWUSR) != 0 ? protocol::change_to_writable
                                                                 : protocol::change_to_read_only;
    }
    ask_for_attributes(request, node, std::move(call), *permissions);
}

void on_volume(fuse_req_t request, fuse_ino_t /*id*/) {
    const Call call{{.operation = protocol::gateway_volume}};
    FileSystem::of(request).ask(request, call, [request](const Answer& answer) -> Result<> {
        if (answer.bytes.size() != sizeof(fs::VolumeStatus)) {
            return fail(EIO);
        }
        const auto volume =
            channel::snapshot(*reinterpret_cast<const fs::VolumeStatus*>(answer.bytes.data()));
        if (volume.block_size == 0 || volume.block_size > INT32_MAX ||
            volume.blocks > fs::max_offset / volume.block_size ||
            volume.free_blocks > volume.blocks) {
            return fail(EIO);
        }
        struct statvfs status{};
        status.f_bsize = status.f_frsize = volume.block_size;
        status.f_blocks = volume.blocks;
        status.f_bfree = status.f_bavail = volume.free_blocks;
        status.f_namemax = std::min<std::uint64_t>(volume.max_name, NAME_MAX);
        fuse_reply_statfs(request, &status);
        return {};
    });
}

} // namespace

Result<> learn(Node& node, const fs::Attributes& attributes) {
    if (attributes.kind != node.kind) {
        return fail(EIO);
    }
    node.replaced = node.replaced || node.identity != attributes.identity ||
                    node.generation != attributes.generation;
    node.identity = attributes.identity;
    node.generation = attributes.generation;
    // A disk that is restarting can't revoke, and a lease must never reach past the file's end.
    for (OpenFile* file : node.open_files) {
        for (std::weak_ptr<Lease>* held : {&file->reading, &file->writing}) {
            if (const auto lease = held->lock(); lease && lease->map.end() > attributes.size) {
                held->reset();
            }
        }
    }
    return {};
}

struct stat status_of(const Node& node, const fs::Attributes& attributes) {
    const Permissions permissions = permissions_of(node, fs::is_read_only(attributes));
    struct stat status{};
    status.st_ino = node.id;
    status.st_mode = (node.kind == protocol::kind_directory ? S_IFDIR : S_IFREG) | permissions.mode;
    status.st_nlink = node.is_removed() ? 0 : 1; // for a directory, 1 says that it isn't counted
    status.st_uid = permissions.owner;
    status.st_gid = permissions.group;
    status.st_size = off_t(attributes.size);
    status.st_blocks = blkcnt_t((attributes.allocated + 511) / 512);
    status.st_blksize = protocol::gateway_buffer_bytes;
    status.st_atim = to_timespec(attributes.accessed);
    status.st_mtim = status.st_ctim = to_timespec(attributes.modified);
    return status;
}

void add_attribute_operations(fuse_lowlevel_ops& operations) {
    operations.getattr = on_get_attributes;
    operations.setattr = on_set_attributes;
    operations.statfs = on_volume;
}

} // namespace proxy
