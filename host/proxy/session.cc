#include "host/proxy/session.h"

#include <fcntl.h>

#include <cstdlib>

namespace proxy {
namespace {

void on_start(void* /*system*/, fuse_conn_info* connection) {
    // The kernel's copy of a file is never out of date, and a listing always has attributes.
    connection->want &= ~(FUSE_CAP_AUTO_INVAL_DATA | FUSE_CAP_READDIRPLUS_AUTO);
    connection->max_write = protocol::gateway_buffer_bytes; // which bounds reads too
    connection->max_background = protocol::gateway_depth;
}

fuse_lowlevel_ops all_operations() {
    fuse_lowlevel_ops operations{.init = on_start};
    add_name_operations(operations);
    add_attribute_operations(operations);
    add_file_operations(operations);
    add_byte_operations(operations);
    add_listing_operations(operations);
    return operations;
}

fuse_session* new_session(FileSystem& system, const std::string& source) {
    char* options = nullptr;
    fuse_opt_add_opt(&options, "subtype=baklava,nosuid,nodev,noatime");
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

} // namespace

Session::Session(FileSystem& system, const Settings& settings)
    : session_(new_session(system, settings.source)) {
    if (session_ == nullptr || fuse_session_mount(session_, settings.directory.c_str()) != 0) {
        if (session_ != nullptr) {
            fuse_session_destroy(session_);
        }
        throw std::runtime_error("cannot mount at " + settings.directory); // libfuse has said why
    }
    fcntl(descriptor(), F_SETFL, O_NONBLOCK); // a request can be withdrawn after poll() saw it
}

Session::~Session() {
    fuse_session_unmount(session_);
    fuse_session_destroy(session_);
    std::free(buffer_.mem);
}

int Session::descriptor() const {
    return is_mounted_ ? fuse_session_fd(session_) : -1;
}

void Session::take_request() {
    const int length = fuse_session_receive_buf(session_, &buffer_);
    if (length > 0) {
        fuse_session_process_buf(session_, &buffer_);
    } else if (length != -EAGAIN && length != -EINTR) {
        is_mounted_ = false;
    }
}

} // namespace proxy
