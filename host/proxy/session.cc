#include "host/proxy/session.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/fuse.h>
#include <sys/ioctl.h>

#include <cstdlib>

namespace proxy {
namespace {

void on_start(void* /*system*/, fuse_conn_info* connection) {
    // The kernel's copy of a file is never out of date, and a listing always has attributes.
    connection->want &= ~(FUSE_CAP_AUTO_INVAL_DATA | FUSE_CAP_READDIRPLUS_AUTO);
    connection->want &= ~FUSE_CAP_HANDLE_KILLPRIV;          // the kernel clears set-user-ID bits
    connection->max_write = protocol::gateway_buffer_bytes; // which bounds reads too
    connection->max_background = protocol::gateway_depth;
}

fuse_lowlevel_ops all_operations() {
    fuse_lowlevel_ops operations{.init = on_start};
    add_name_operations(operations);
    add_attribute_operations(operations);
    add_permission_operations(operations);
    add_file_operations(operations);
    add_byte_operations(operations);
    add_listing_operations(operations);
    return operations;
}

fuse_session* new_session(FileSystem& system, const std::string& source, bool as_device) {
    char* options = nullptr;
    fuse_opt_add_opt(&options, "subtype=baklava,nosuid,nodev");
    if (int size = 0; as_device && ioctl(system.image.file().get(), BLKBSZGET, &size) == 0) {
        fuse_opt_add_opt(&options, ("blkdev,blksize=" + std::to_string(size)).c_str());
    }
    fuse_opt_add_opt(&options, system.image.read_only() ? "ro" : "rw");
    fuse_opt_add_opt_escaped(&options, ("fsname=" + printable(source)).c_str());
    fuse_args arguments{};
    for (const char* argument : {"baklava", "-o", static_cast<const char*>(options)}) {
        fuse_opt_add_arg(&arguments, argument);
    }
    const fuse_lowlevel_ops operations = all_operations();
    fuse_session* session = fuse_session_new(&arguments, &operations, sizeof operations, &system);
    fuse_opt_free_args(&arguments);
    std::free(options);
    return session;
}

// False if the caller is to walk its path again: see spellings.h.
bool admit(FileSystem& system, const fuse_in_header& header) {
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
                                  FUSE_UNLINK, FUSE_RMDIR, FUSE_SETATTR, FUSE_ACCESS);
    return system.spellings.admit(pid_t(header.pid),
                                  uses_node && system.nodes.is_stand_in(header.nodeid));
}

} // namespace

std::unique_ptr<Session> Session::start(FileSystem& system, const Settings& settings,
                                        bool as_device) {
    fuse_session* session = new_session(system, settings.source, as_device);
    if (session == nullptr) {
        return nullptr;
    }
    if (fuse_session_mount(session, settings.directory.c_str()) != 0) {
        fuse_session_destroy(session);
        return nullptr;
    }
    // A request can be withdrawn after poll() saw it.
    fcntl(fuse_session_fd(session), F_SETFL, O_NONBLOCK);
    return std::make_unique<Session>(system, session);
}

Session::~Session() {
    if (state_ != State::umount_waits) { // else the directory may have another mount by now
        fuse_session_unmount(session_);
    }
    fuse_session_destroy(session_);
    std::free(buffer_.mem);
}

int Session::descriptor() const {
    return state_ == State::mounted ? fuse_session_fd(session_) : -1;
}

Result<> Session::write_back(fuse_ino_t id) const {
    const int error = -fuse_lowlevel_notify_inval_inode(session_, id, 0, 0);
    return error == 0 ? Result<>() : fail(error);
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
    } else if (!admit(system_, header)) {
        const fuse_out_header refusal{sizeof refusal, -ESTALE, header.unique};
        std::ignore = write(descriptor(), &refusal, sizeof refusal);
    } else {
        fuse_session_process_buf(session_, &buffer_);
    }
}

} // namespace proxy
