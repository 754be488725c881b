// The routes that an object has given out: capabilities in servers below, each tied to the
// capability here that it was fetched through. Revoking them when that one ends is what makes
// revocation cross servers.
#pragma once

#include <map>
#include <vector>

#include "libfs/client/handle.h"

namespace fs {

// An object's answer to "where else can I reach these bytes?"
struct Shortcut {
    // Nowhere: the client stays with this server.
    static Shortcut none() { return {}; }

    // At the same offsets of the file `below`.
    static Shortcut same_as(Handle& below) { return {&below, true, 0, {}}; }

    // From the file's offset `start` on, at `extents` of the file `below`. They must include the
    // offset in question, and nothing behind the file's end; none means that the file ends before
    // that offset. More than protocol::max_extents are of no use.
    static Shortcut through(Handle& below, Offset start, std::vector<Extent> extents) {
        return {&below, false, start, std::move(extents)};
    }

    Handle* below = nullptr;
    bool whole = false;
    Offset start = 0;
    std::vector<Extent> extents;
};

// Each `bool` result says whether bytes were written through the routes concerned.
class Routes {
public:
    struct Request {
        std::uint64_t capability;
        task::Id holder;
        Account account;
        Rights right;  // which of the handle's routes this is
        Rights rights; // what the route may do
        Offset offset;
    };

    [[nodiscard]] bool empty() const { return ties_.empty(); }
    [[nodiscard]] Result<Route> give(const Request& request, const Shortcut& shortcut);

    // A capability has one route for each right. This revokes any but the `newest`.
    [[nodiscard]] bool revoke_replaced(const Request& request, const FileId& newest);

    // Revokes those of `capability`'s routes that are for one of `rights`.
    [[nodiscard]] bool revoke(std::uint64_t capability, Rights rights);
    [[nodiscard]] bool revoke_data_routes();
    [[nodiscard]] bool collect_written();

private:
    struct Tie {
        Rights right;
        FileId parent;
        FileId child;
    };
    using Ties =
        std::multimap<std::uint64_t, Tie>; // by capability, of which there may be thousands

    Result<Route> delegate_once(const Request& request, const Shortcut& shortcut);

    template <typename Predicate>
    bool revoke_if(std::pair<Ties::iterator, Ties::iterator> ties, Predicate predicate);

    Ties ties_;
};

} // namespace fs
