// The routes that an object has given out: capabilities in servers below, each tied to the
// capability here that it was fetched through. Revoking them when that one ends is what makes
// revocation cross servers.
#pragma once

#include <map>

#include "libfs/server/shortcut.h"

namespace fs {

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

    // A hole comes without a target.
    [[nodiscard]] Result<Route> give(const Request& request, const Shortcut& shortcut);

    // A copy of the directory `below` that ends with the capability, for its directory routes to
    // come from. With `renew`, the one that it had is replaced.
    [[nodiscard]] Result<FileId> foothold(std::uint64_t capability, Account account,
                                          const Handle& below, bool renew);

    // Revokes those of the capability's routes that the `newest` displaces: see idl/file.idl.
    [[nodiscard]] bool revoke_replaced(const Request& request, const Route& newest);

    // Revokes those of `capability`'s routes that are for one of `rights`.
    [[nodiscard]] bool revoke(std::uint64_t capability, Rights rights);
    [[nodiscard]] bool revoke_data_routes(Extent range);
    [[nodiscard]] bool collect_written();

private:
    struct Tie {
        Rights right;
        FileId parent;
        Route child;
        bool whole; // the capability may reach beyond its route's range
        const Handle* foothold_in = nullptr;
    };
    using Ties =
        std::multimap<std::uint64_t, Tie>; // by capability, of which there may be thousands

    Result<Route> delegate_once(const Request& request, const Shortcut& shortcut);

    template <typename Predicate>
    bool revoke_if(std::pair<Ties::iterator, Ties::iterator> ties, Predicate predicate);

    Ties ties_;
};

} // namespace fs
