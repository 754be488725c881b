// Those who wait for the mount's end, as `baklava unmount` does. Each connects to a Unix socket.
//
//     at once     "serving\n", or "failed\n" if the machine is gone
//     at the end  "STATUS\n", or "STATUS failed\n", then the journal's news
//
// STATUS is 0 only if no change was lost, and may be so although the machine failed.
#pragma once

#include <vector>

#include "host/proxy/system/system.h"

namespace proxy {

// Whether the other end is the user's, or root's. Anyone can reach an abstract socket.
[[nodiscard]] bool is_users_own(const Descriptor& connection);

class Watchers {
public:
    explicit Watchers(Descriptor listener);

    // Readable when someone wants to connect.
    [[nodiscard]] int descriptor() const { return listener_.get(); }
    void admit(bool has_failed);

    void tell_end(int status, bool has_failed, std::string_view news);

private:
    Descriptor listener_;
    std::vector<Descriptor> connections_;
};

} // namespace proxy
