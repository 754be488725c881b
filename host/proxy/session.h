// The mount itself, and the kernel's requests on it.
#pragma once

#include "host/proxy/file_system.h"
#include "host/proxy/settings.h"

namespace proxy {

class Session {
public:
    Session(FileSystem& system, const Settings& settings);
    Session(const Session&) = delete;
    Session& operator=(const Session&) = delete;
    ~Session(); // detaches the mount, if it is still there

    // Readable when there is a request; -1 once the directory is unmounted.
    [[nodiscard]] int descriptor() const;
    void take_request();

private:
    fuse_session* session_ = nullptr;
    fuse_buf buffer_{};
    bool is_mounted_ = true;
};

} // namespace proxy
