// Passing capabilities on and taking them back. idl/capability.idl says what each call promises.
#pragma once

#include <l4/types.h>
#include <protocol/file.h>
#include <task/id.h>

#include <vector>

#include "libfs/common/types.h"

namespace fs {

// Whether the capability that a call named is no more.
constexpr bool is_end(Error error) {
    return error == Error::bad_capability || error == Error::server_gone;
}

// Whether a route's answer only means "not here": the base server has the last word.
constexpr bool is_dead_end(Error error) {
    return is_end(error) || error == Error::out_of_range;
}

inline l4::ThreadId server_of(const FileId& id) {
    return l4::ThreadId{id.server};
}

// A capability that reaches the bytes [start, end) of a file. Empty if the file ends before them.
// The target is the handle's own base where its server keeps the bytes to itself, and for a hole.
struct Route {
    FileId target{};
    Offset start = 0;
    Offset end = 0;
    bool hole = false; // the bytes were zeros when this was fetched

    [[nodiscard]] bool empty() const { return start >= end; }
    [[nodiscard]] bool overlaps(Offset from, Offset to) const { return start < to && from < end; }
    [[nodiscard]] bool covers(Offset offset) const { return offset >= start && offset < end; }
};

// What it takes to ask for the route for `right`, and what that route can do at least.
constexpr Rights rights_of_route(Rights right) {
    return right == protocol::right_change ? growth_rights : right;
}

// The bytes from `start` on lie at `extents` of the server's object. No extents: all of it.
struct Layout {
    Offset start = 0;
    std::vector<Extent> extents;
};

// The bytes in which a server keeps a volume.
struct Claim {
    Account owner;
    Extent range;
    bool writes;
};

[[nodiscard]] inline Result<Route> fetch_route(const FileId& file, Rights right, Offset offset) {
    const protocol::Route given =
        TRY(protocol::File::Client{server_of(file)}.route(file.local_id, right, offset));
    return Route{given.target, given.start, given.end, given.hole != 0};
}

// Only a server can name an `account`; 0 is the parent's.
[[nodiscard]] Result<FileId> delegate(const FileId& parent, task::Id holder, Rights rights,
                                      Account account = 0);
[[nodiscard]] Result<Route> delegate(const FileId& parent, task::Id holder, Rights rights,
                                     Offset start, std::span<const Extent> extents,
                                     Account account = 0);

// Both say whether bytes were written through `child` since the last question.
[[nodiscard]] Result<bool> revoke(const FileId& parent, const FileId& child);
[[nodiscard]] Result<bool> collect_written(const FileId& parent, const FileId& child);

[[nodiscard]] Result<Layout> layout_of(const FileId& capability);

// idl/lease.idl
[[nodiscard]] Result<std::uint64_t> lease(const FileId& capability);

[[nodiscard]] Result<void> claim(const FileId& file, const Claim& claim);

} // namespace fs
