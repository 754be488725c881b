// Those who wait for the mount's end, as `baklava unmount` does. Each connects to a Unix socket.
//
//     at once     "PID serving\n", or "PID failed\n" if the machine is gone
//     at the end  "STATUS\n", then the last few problems
#pragma once

#include <vector>

#include "host/proxy/system.h"

namespace proxy {

class Watchers {
public:
    explicit Watchers(Descriptor listener);

    // Readable when someone wants to connect.
    [[nodiscard]] int descriptor() const { return listener_.get(); }
    void admit(bool has_failed);

    void tell_end(int status, std::string_view problems);

private:
    Descriptor listener_;
    std::vector<Descriptor> connections_;
};

} // namespace proxy
