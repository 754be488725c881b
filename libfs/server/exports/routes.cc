#include "libfs/server/exports/routes.h"

#include <protocol/capability.h>
#include <protocol/file.h>
#include <task/task.h>

#include <algorithm>
#include <optional>

namespace fs {
namespace {

// The longest stretch of a shortcut around `offset` that `source` reaches.
Layout clip(const Shortcut& shortcut, Offset offset, const Route& source) {
    Layout layout;
    Offset at = shortcut.start;
    for (const Extent& extent : shortcut.extents) {
        const Offset low = std::max(extent.offset, source.start);
        const Offset high = std::min(extent.offset + extent.length, source.end);
        const bool continues = low < high && low == extent.offset;
        if (at > offset && (!continues || layout.extents.size() == protocol::max_extents)) {
            break;
        }
        if (!continues || layout.extents.size() == protocol::max_extents) {
            layout.extents.clear();
        }
        if (low < high) {
            if (layout.extents.empty()) {
                layout.start = at + (low - extent.offset);
            }
            layout.extents.push_back({low, high - low});
        }
        at += extent.length;
        if (high != extent.offset + extent.length) {
            if (at > offset) {
                break;
            }
            layout.extents.clear();
        }
    }
    return layout;
}

Route hole_at(const Layout& layout) {
    Route hole{{}, layout.start, layout.start, true};
    for (const Extent& extent : layout.extents) {
        hole.end += extent.length;
    }
    return hole;
}

// Where `offset` lies in the file below.
std::optional<Offset> offset_below(const Shortcut& shortcut, Offset offset) {
    if (shortcut.whole) {
        return offset;
    }
    Offset at = shortcut.start;
    for (const Extent& extent : shortcut.extents) {
        if (offset >= at && offset - at < extent.length) {
            return extent.offset + (offset - at);
        }
        at += extent.length;
    }
    return std::nullopt;
}

// The part of a layout from `offset` on.
Layout from(Offset start, std::span<const Extent> extents, Offset offset) {
    Layout rest{offset, {}};
    Offset skip = offset - start;
    for (const Extent& extent : extents) {
        if (skip < extent.length) {
            rest.extents.push_back({extent.offset + skip, extent.length - skip});
        }
        skip -= std::min(skip, extent.length);
    }
    return rest;
}

// Composed with the source's own extents, a layout can get too long, and the route then ends early.
// If that is before the offset in question, the route starts there instead.
Result<Route> delegate_around(const FileId& source, const Routes::Request& request, Offset start,
                              std::span<const Extent> extents) {
    const Route route =
        TRY(delegate(source, request.holder, request.rights, start, extents, request.account));
    if (route.covers(request.offset)) {
        return route;
    }
    TRY(revoke(source, route.target));
    const Layout rest = from(start, extents, request.offset);
    return delegate(source, request.holder, request.rights, rest.start, rest.extents,
                    request.account);
}

bool needs_no_clip(const Shortcut& shortcut, const Route& source) {
    for (const Extent& extent : shortcut.extents) {
        if (extent.length == 0 || extent.offset < source.start ||
            extent.offset + extent.length > source.end) {
            return false;
        }
    }
    return shortcut.extents.size() <= protocol::max_extents;
}

} // namespace

Result<Route> Routes::give(const Request& request, const Shortcut& shortcut) {
    for (bool fresh = false;; fresh = true) {
        const auto route = delegate_once(request, shortcut);
        if (route || !is_end(route.error()) || (fresh && route.error() != Error::server_gone)) {
            return route;
        }
        shortcut.below->forget_route(request.right); // it has ended, and there may be a new one
    }
}

Result<Route> Routes::delegate_once(const Request& request, const Shortcut& shortcut) {
    const auto offset = offset_below(shortcut, request.offset);
    if (!offset) {
        return Route{};
    }
    const Route source = TRY(shortcut.below->route(request.right, *offset));
    if (!source.covers(*offset)) {
        // The file below is shorter than this one's extents say: that is no end of file.
        return shortcut.whole ? Result<Route>(Route{}) : fail(Error::input_output);
    }
    if (source.hole) {
        return shortcut.whole ? Route{{}, source.start, source.end, true}
                              : hole_at(clip(shortcut, request.offset, source));
    }
    Route route = source;
    if (shortcut.whole) {
        route.target =
            TRY(delegate(source.target, request.holder, request.rights, request.account));
    } else if (needs_no_clip(shortcut, source)) {
        route = TRY(delegate_around(source.target, request, shortcut.start, shortcut.extents));
    } else {
        const Layout layout = clip(shortcut, request.offset, source);
        route = TRY(delegate_around(source.target, request, layout.start, layout.extents));
    }
    ties_.emplace(request.capability, Tie{request.right, source.target, route, shortcut.whole});
    return route;
}

// A route that has ended already can't say whether it was used, so a write route counts as used.
template <typename Predicate>
bool Routes::revoke_if(std::pair<Ties::iterator, Ties::iterator> ties, Predicate predicate) {
    bool written = false;
    for (auto [at, end] = ties; at != end;) {
        const Tie& tie = at->second;
        if (!predicate(tie)) {
            ++at;
            continue;
        }
        written |=
            fs::revoke(tie.parent, tie.child.target).value_or(tie.right == protocol::right_write);
        at = ties_.erase(at);
    }
    return written;
}

Result<FileId> Routes::foothold(std::uint64_t capability, Account account, const Handle& below,
                                bool renew) {
    const auto is_there = [&](const Tie& tie) { return tie.foothold_in == &below; };
    if (renew) {
        revoke_if(ties_.equal_range(capability), is_there);
    }
    for (auto [at, end] = ties_.equal_range(capability); at != end; ++at) {
        if (is_there(at->second)) {
            return at->second.child.target;
        }
    }
    const FileId copy = TRY(delegate(below.base(), task::self(), all_rights, account));
    ties_.emplace(capability, Tie{protocol::right_attributes, below.base(), {copy}, true, &below});
    return copy;
}

// A capability's ties are in the order in which they were made.
bool Routes::revoke_replaced(const Request& request, const Route& newest) {
    if (ties_.size() == 1 && ties_.begin()->second.child.target == newest.target) {
        return false;
    }
    const auto is_rival = [&](const Tie& tie) {
        return tie.right == request.right && tie.child.target != newest.target;
    };
    const auto overlaps = [&](const Tie& tie) {
        return tie.child.overlaps(newest.start, newest.end);
    };
    const auto ties = ties_.equal_range(request.capability);
    std::size_t kept = std::count_if(ties.first, ties.second, [&](const Ties::value_type& entry) {
        return is_rival(entry.second) && !overlaps(entry.second);
    });
    return revoke_if(ties, [&](const Tie& tie) {
        return is_rival(tie) && (overlaps(tie) || kept-- >= protocol::max_routes);
    });
}

bool Routes::revoke(std::uint64_t capability, Rights rights) {
    return revoke_if(ties_.equal_range(capability),
                     [&](const Tie& tie) { return (tie.right & rights) != 0; });
}

bool Routes::revoke_data_routes(Extent range) {
    const Offset end = range.offset + std::min(range.length, max_offset);
    return revoke_if({ties_.begin(), ties_.end()}, [&](const Tie& tie) {
        return tie.right != protocol::right_attributes &&
               (tie.whole || tie.child.overlaps(range.offset, end));
    });
}

bool Routes::collect_written() {
    bool written = false;
    std::erase_if(ties_, [&](const Ties::value_type& entry) {
        const Tie& tie = entry.second;
        if (tie.right != protocol::right_write) {
            return false;
        }
        const auto answer = fs::collect_written(tie.parent, tie.child.target);
        written |= answer.value_or(true);
        return !answer;
    });
    return written;
}

} // namespace fs
