// The mount itself, and the kernel's requests on it.
#pragma once

#include "host/proxy/file_system.h"
#include "host/proxy/settings.h"

namespace proxy {

class Session {
public:
    // Null if the mount is refused; libfuse has then said why. With `as_device` it is a fuseblk,
    // which only root may make: Linux claims the device, and an umount waits for this object's end.
    [[nodiscard]] static std::unique_ptr<Session> start(FileSystem& system,
                                                        const Settings& settings, bool as_device);

    Session(FileSystem& system, fuse_session* mounted) : system_(system), session_(mounted) {}
    Session(const Session&) = delete;
    Session& operator=(const Session&) = delete;
    ~Session(); // detaches the mount, if it is still there

    // Readable when there is a request; -1 once the directory is unmounted.
    [[nodiscard]] int descriptor() const;
    void take_request();

    // Has the kernel write a file's changed pages. It waits for that, so it is for another thread.
    [[nodiscard]] Result<> write_back(fuse_ino_t id) const;

private:
    enum class State : std::uint8_t { mounted, umount_waits, gone };

    FileSystem& system_;
    fuse_session* session_;
    fuse_buf buffer_{};
    State state_ = State::mounted;
};

} // namespace proxy
