#include "host/proxy/fuse/session.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/fuse.h>
#include <sys/ioctl.h>
#include <sys/uio.h>

#include <cstdlib>

namespace proxy {
namespace {

void on_start(void* context, fuse_conn_info* connection) {
    Face& face = *static_cast<Face*>(context);
    const Tree& tree = face.tree;
    // The kernel's copy of a file is never out of date, and a listing always has attributes.
    connection->want &= ~(FUSE_CAP_AUTO_INVAL_DATA | FUSE_CAP_READDIRPLUS_AUTO);
    connection->want |= tree.predictable ? connection->capable & FUSE_CAP_CACHE_SYMLINKS : 0;
    // Where the kernel clears set-ID bits, it asks for "security.capability" before every write,
    // and clears them for an O_TRUNC only if that is a request of its own.
    connection->want &= ~FUSE_CAP_HANDLE_KILLPRIV;
    if (!face.linux_checks_modes) {
        face.further_start_flags = FUSE_HANDLE_KILLPRIV_V2;
    } else if (tree.has(protocol::volume_has_owners)) {
        connection->want &= ~FUSE_CAP_ATOMIC_O_TRUNC;
    }
    connection->want |= FUSE_CAP_DONT_MASK | (face.linux_checks_acls ? FUSE_CAP_POSIX_ACL : 0);
    connection->max_write = protocol::gateway_buffer_bytes; // which bounds reads too
    connection->max_background = protocol::gateway_depth;
}

// libfuse 3.14 can't ask for every flag, so they are added to the reply that follows on_start.
ssize_t send_reply(int device, iovec* parts, int count, void* context) {
    std::uint32_t& flags = static_cast<Face*>(context)->further_start_flags;
    if (flags != 0 && count == 2) {
        static_cast<fuse_init_out*>(parts[1].iov_base)->flags |= std::exchange(flags, 0);
    }
    return writev(device, parts, count);
}

ssize_t receive_request(int device, void* buffer, std::size_t size, void* /*context*/) {
    return read(device, buffer, size);
}

fuse_lowlevel_ops operations_on(const Tree& tree) {
    fuse_lowlevel_ops operations{.init = on_start};
    add_name_operations(operations);
    add_rename_operations(operations);
    add_attribute_operations(operations);
    add_permission_operations(operations);
    add_file_operations(operations);
    add_byte_operations(operations);
    add_listing_operations(operations);
    if (tree.has(protocol::volume_has_extended_attributes)) {
        add_extended_operations(operations);
    }
    return operations;
}

// False if the caller is to walk its path again: see spellings.h.
bool admit(Face& face, const fuse_in_header& header) {
    const auto is_any = [&](auto... opcodes) { return ((header.opcode == opcodes) || ...); };
    if (is_any(FUSE_LOOKUP, FUSE_RENAME, FUSE_RENAME2)) { // these see to it themselves
        return true;
    }
    // The kernel sends these by itself, even in the middle of a walk.
    if (header.pid == Spellings::unseen_threads &&
        is_any(FUSE_FORGET, FUSE_BATCH_FORGET, FUSE_RELEASE, FUSE_RELEASEDIR, FUSE_WRITE)) {
        return true;
    }
    const bool uses_node = is_any(FUSE_OPEN, FUSE_OPENDIR, FUSE_CREATE, FUSE_MKNOD, FUSE_MKDIR,
                                  FUSE_SYMLINK, FUSE_LINK, FUSE_UNLINK, FUSE_RMDIR, FUSE_SETATTR,
                                  FUSE_SETXATTR, FUSE_REMOVEXATTR, FUSE_ACCESS);
    // To check a mode, the kernel may want a directory's attributes in the middle of a walk.
    if (face.linux_checks_modes && header.opcode == FUSE_GETATTR &&
        face.node(header.nodeid)->is_directory()) {
        return true;
    }
    if (face.linux_checks_acls && header.opcode == FUSE_GETXATTR) {
        return true;
    }
    return face.spellings.admit(pid_t(header.pid), uses_node && Inodes::is_stand_in(header.nodeid));
}

} // namespace

Session::Session(Tree& tree, const Settings& settings)
    : settings_(settings),
      face_{.tree = tree,
            .linux_checks_modes = settings.mount_options.allow_other,
            .linux_checks_acls =
                settings.mount_options.allow_other && tree.has(protocol::volume_has_posix_acls),
            .never_changes =
                settings.read_only || (tree.predictable && tree.has(protocol::volume_read_only)),
            .ownership = settings.mount_options.ownership} {}

// Linux's ext4 refuses these options too. Its files' owners are facts, which a mount must not hide.
bool Session::check_options(Journal& journal) const {
    const Tree& tree = face_.tree;
    if (!face_.ownership.is_given() || !tree.has(protocol::volume_has_owners)) {
        return true;
    }
    const std::string options = "-o uid, gid, umask, fmask and dmask ";
    if (tree.predictable && tree.root()->stores(protocol::field_owner)) {
        journal.report(options + "don't apply to this volume, which stores its files' owners");
        return false;
    }
    journal.report("warning: " + options + "apply only to the volumes that store no owners");
    return true;
}

fuse_session* Session::new_session(const Descriptor* device) {
    const Tree& tree = face_.tree;
    char* options = nullptr;
    fuse_opt_add_opt(&options, "subtype=baklava,nosuid,nodev");
    if (int size = 0; device != nullptr && ioctl(device->get(), BLKBSZGET, &size) == 0) {
        fuse_opt_add_opt(&options, ("blkdev,blksize=" + std::to_string(size)).c_str());
    }
    if (face_.linux_checks_modes) {
        fuse_opt_add_opt(&options, "allow_other,default_permissions");
    }
    if (settings_.mount_options.no_exec) {
        fuse_opt_add_opt(&options, "noexec");
    }
    // Linux answers access(2) by modes alone if it checks them, so it has to be told.
    const bool must_be_told = face_.linux_checks_modes && face_.never_changes;
    fuse_opt_add_opt(&options, settings_.read_only || must_be_told ? "ro" : "rw");
    fuse_opt_add_opt_escaped(&options, ("fsname=" + printable(settings_.source)).c_str());
    fuse_args arguments{};
    for (const char* argument : {"baklava", "-o", static_cast<const char*>(options)}) {
        fuse_opt_add_arg(&arguments, argument);
    }
    const fuse_lowlevel_ops operations = operations_on(tree);
    fuse_session* session = fuse_session_new(&arguments, &operations, sizeof operations, &face_);
    fuse_opt_free_args(&arguments);
    std::free(options);
    return session;
}

bool Session::mount(const Descriptor* device) {
    fuse_session* session = new_session(device);
    if (session == nullptr) {
        return false;
    }
    if (fuse_session_mount(session, settings_.directory.c_str()) != 0) {
        fuse_session_destroy(session);
        return false;
    }
    // A request can be withdrawn after poll() saw it.
    fcntl(fuse_session_fd(session), F_SETFL, O_NONBLOCK);
    session_ = session;
    state_ = State::mounted;
    const fuse_custom_io transport{.writev = send_reply, .read = receive_request};
    return fuse_session_custom_io(session, &transport, descriptor()) == 0;
}

Session::~Session() {
    if (state_ == State::unmounted) {
        return;
    }
    if (state_ != State::umount_waits) { // else the directory may have another mount by now
        fuse_session_unmount(session_);
    }
    fuse_session_destroy(session_);
    std::free(buffer_.mem);
}

int Session::descriptor() const {
    return state_ == State::mounted ? fuse_session_fd(session_) : -1;
}

bool Session::tidy() {
    release_kept(face_);
    return !face_.kept.empty();
}

std::set<NodePointer> Session::mappable() const {
    std::set<NodePointer> nodes;
    for (const auto& [number, file] : face_.files) {
        if (file->rights == fs::all_rights) {
            nodes.insert(file->node);
        }
    }
    return nodes;
}

Result<> Session::write_back(fuse_ino_t id) const {
    const int error = -fuse_lowlevel_notify_inval_inode(session_, id, 0, 0);
    return error == 0 ? Result<>() : fail(error);
}

// An inode that the kernel has forgotten meanwhile gives an error, and needs nothing.
Workers::Work Session::dropping(std::vector<fuse_ino_t> ids, Clock::time_point until) const {
    return [this, ids = std::move(ids), until] {
        for (const fuse_ino_t id : ids) {
            static_cast<void>(write_back(id));
        }
        std::this_thread::sleep_until(until);
        return Result<>();
    };
}

Workers::Work Session::let_go() {
    for (const KeptFile& kept : std::exchange(face_.kept, {})) {
        face_.tree.close(*kept.file);
    }
    std::vector<fuse_ino_t> ids;
    for (const NodePointer& node : mappable()) {
        ids.push_back(node->id);
    }
    return ids.empty() ? nullptr : dropping(std::move(ids), {});
}

// Names are waited out. The absent ones aren't known here, and to take a directory's away would
// unmount what is on it. The kernel counts in ticks, from when the caller wakes.
Workers::Work Session::lapse() const {
    constexpr std::chrono::milliseconds margin{100};
    return dropping(face_.inodes.ids(), face_.last_name_given + longest_kept + margin);
}

void Session::take_request() {
    const int length = fuse_session_receive_buf(session_, &buffer_);
    if (length <= 0) {
        state_ = length == -EAGAIN || length == -EINTR ? state_ : State::gone;
        return;
    }
    const auto& header = *static_cast<const fuse_in_header*>(buffer_.mem);
    if (header.opcode == FUSE_DESTROY) {
        state_ = State::umount_waits;
    } else if (!admit(face_, header)) {
        const fuse_out_header refusal{sizeof refusal, -ESTALE, header.unique};
        std::ignore = write(descriptor(), &refusal, sizeof refusal);
    } else {
        fuse_session_process_buf(session_, &buffer_);
    }
}

} // namespace proxy
