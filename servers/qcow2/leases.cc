#include "servers/qcow2/leases.h"

#include <protocol/capability.h>
#include <protocol/lease.h>
#include <task/task.h>

namespace qcow2 {

Result<std::uint64_t> Leases::grant(fs::Rights rights, const fs::Layout& layout) {
    // Whatever can be read elsewhere has a route there.
    if (is_futile_ || (rights & protocol::right_write) == 0 || layout.extents.empty()) {
        return fail(Error::not_supported);
    }
    Lease lease{.start = layout.start};
    std::vector<Extent> extents;
    if ((rights & protocol::right_change) != 0) {
        end_reserves_in(layout.extents.front());
        lease.reserve = TRY(image_.reserve(layout.extents.front()));
        extents = lease.reserve->extents;
        environment_.note_unsynced();
    } else {
        for (const Extent& range : layout.extents) {
            TRY(image_.add_owned(range, extents));
        }
    }
    const Result<std::uint64_t> number = pass_on(lease, extents);
    if (number) {
        by_number_.emplace(*number, std::move(lease));
    } else if (lease.reserve) {
        image_.end(*lease.reserve);
        is_futile_ = number.error() == Error::not_supported;
    }
    return number;
}

Result<std::uint64_t> Leases::pass_on(Lease& lease, const std::vector<Extent>& extents) {
    const auto first = std::span(extents).first(std::min(extents.size(), protocol::max_extents));
    Result<fs::Route> route;
    for (unsigned attempt = 0; attempt < 2; ++attempt) { // the first route may have ended
        lease.parent = TRY(file_.route(protocol::right_write, first.front().offset)).target;
        route = fs::delegate(lease.parent, task::self(), protocol::right_write, lease.start, first);
        if (route) {
            break;
        }
        file_.forget_route(protocol::right_write);
    }
    if (!route) {
        return fail(Error::not_supported);
    }
    lease.child = route->target;
    const protocol::Lease::Client lessor{fs::server_of(lease.child)};
    const Result<std::uint64_t> number = lease.reserve ? lessor.reserve(lease.child.local_id, 0)
                                                       : lessor.lease(lease.child.local_id);
    if (!number) {
        static_cast<void>(fs::revoke(lease.parent, lease.child));
    }
    return number;
}

bool Leases::collect(std::uint64_t number) {
    const auto found = by_number_.find(number);
    return found == by_number_.end() ||
           fs::collect_written(found->second.parent, found->second.child).value_or(true);
}

bool Leases::revoke(std::uint64_t number) {
    const auto found = by_number_.find(number);
    if (found == by_number_.end()) {
        return true;
    }
    Lease& lease = found->second;
    if (lease.reserve && !lease.reserve->waiting.empty()) {
        static_cast<void>(measure(number, true)); // a failure stays with the image
    }
    const bool written = fs::revoke(lease.parent, lease.child).value_or(true);
    if (lease.reserve) {
        image_.end(*lease.reserve);
    }
    by_number_.erase(found);
    return written;
}

// The host remembers a lease that has ended, even if the servers between have restarted.
Result<Offset> Leases::measure_below(std::uint64_t number, bool stops) {
    for (fs::FileId last{};;) {
        const fs::FileId disk = TRY(file_.route(protocol::right_write, 0)).target;
        const Result<Offset> end = protocol::Lease::Client{fs::server_of(disk)}.measure(
            disk.local_id, number, stops ? 1 : 0);
        if (end || !fs::is_end(end.error()) || std::exchange(last, disk) == disk) {
            return end;
        }
        file_.forget_route(protocol::right_write);
    }
}

Result<Offset> Leases::measure(std::uint64_t number, bool stops) {
    Result<Offset> end = measure_below(number, stops);
    if (const auto found = by_number_.find(number);
        found != by_number_.end() && found->second.reserve) {
        Lease& lease = found->second;
        const bool is_possible =
            end && *end >= lease.start && *end - lease.start <= lease.reserve->range.length;
        TRY(image_.take_in(*lease.reserve, is_possible ? Result<Offset>(*end - lease.start)
                                                       : fail(Error::input_output)));
    }
    return end;
}

void Leases::end_reserves_in(Extent range) {
    for (auto next = by_number_.begin(); next != by_number_.end();) {
        const auto& [number, lease] = *next++;
        if (lease.reserve && lease.reserve->range.offset < end_of(range) &&
            range.offset < end_of(lease.reserve->range)) {
            revoke(number);
        }
    }
}

bool Leases::has_reserves() const {
    return std::ranges::any_of(by_number_,
                               [](const auto& each) { return each.second.reserve.has_value(); });
}

} // namespace qcow2
