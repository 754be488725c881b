#include "libfs/volume/serving/host_appender.h"

#include <protocol/lease.h>
#include <task/task.h>

namespace volume {
namespace {

// As many of the first bytes as the route reaches.
std::vector<Extent> within(const fs::Route& route, const std::vector<Extent>& extents) {
    std::vector<Extent> reached;
    for (const Extent& extent : extents) {
        if (!route.covers(extent.offset)) {
            break;
        }
        reached.push_back({extent.offset, std::min(extent.length, route.end - extent.offset)});
        if (reached.back().length != extent.length) {
            break;
        }
    }
    return reached;
}

} // namespace

HostAppender::~HostAppender() {
    if (child_.server != 0) {
        static_cast<void>(fs::revoke(parent_, child_));
    }
}

// A route has the device's offsets, and may fall short of the extents. The next one may reach back
// and take its place, as that of a qcow2 image does. Otherwise the host gets less.
Result<void> HostAppender::begin(Offset start, const std::vector<Extent>& extents) {
    if (extents.empty()) {
        return fail(Error::no_space);
    }
    first_byte_ = extents.front().offset;
    Result<fs::Route> route;
    for (unsigned attempt = 0; attempt < 2; ++attempt) { // the route that is known may have ended
        fs::Route source = TRY(device_.route(protocol::right_write, first_byte_));
        if (source.end < first_byte_ + extents.front().length) {
            TRY(device_.route(protocol::right_write, source.end));
            source = TRY(device_.route(protocol::right_write, first_byte_));
        }
        parent_ = source.target;
        route = fs::delegate(parent_, task::self(), protocol::right_write, start,
                             within(source, extents));
        if (route || !fs::is_end(route.error())) {
            break;
        }
        device_.forget_route(protocol::right_write);
    }
    if (!route) {
        return fail(Error::not_supported);
    }
    child_ = route->target;
    const auto lease = protocol::Lease::Client{fs::server_of(child_)}.reserve(child_.local_id, 0);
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
