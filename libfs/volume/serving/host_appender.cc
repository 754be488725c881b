#include "libfs/volume/serving/host_appender.h"

#include <protocol/lease.h>
#include <task/task.h>

namespace volume {

HostAppender::~HostAppender() {
    if (child_.server != 0) {
        static_cast<void>(fs::revoke(parent_, child_));
    }
}

// A route has the device's offsets, and may fall short of the extents. Delegating then fails.
Result<void> HostAppender::begin(Offset start, const std::vector<Extent>& extents) {
    if (extents.empty()) {
        return fail(Error::no_space);
    }
    first_byte_ = extents.front().offset;
    parent_ = TRY(device_.route(protocol::right_write, first_byte_)).target;
    const auto route = fs::delegate(parent_, task::self(), protocol::right_write, start, extents);
    if (!route) {
        return fail(Error::not_supported);
    }
    child_ = route->target;
    const auto lease = fs::lease(child_);
    lease_ = *std::exchange(told_, nullptr) = lease.value_or(0);
    return lease ? Result<void>() : fail(Error::not_supported);
}

// The host remembers the length even if the servers between have restarted.
Result<Offset> HostAppender::measure(bool stops) {
    for (fs::FileId disk = parent_;;) {
        const Result<Offset> end = protocol::Lease::Client{fs::server_of(disk)}.measure(
            disk.local_id, lease_, stops ? 1 : 0);
        if (end || !fs::is_end(end.error())) {
            return end;
        }
        device_.forget_route(protocol::right_write);
        const fs::FileId fresh = TRY(device_.route(protocol::right_write, first_byte_)).target;
        if (std::exchange(disk, fresh) == fresh) {
            return end;
        }
    }
}

} // namespace volume
