// The routes that a handle knows for one right, reading or writing. They may lead to different
// servers, and never overlap.
//
// Nothing tells a client that a route was revoked: the next call through it fails, and the handle
// drops it. A hole can't fail in that way, so none is kept.
#pragma once

#include <memory>
#include <vector>

#include "libfs/client/capability.h"

namespace fs {

class MappedRoute;

class Lane {
public:
    struct Unmap {
        void operator()(MappedRoute* pages) const;
    };

    // A route, and its pages in `mapped` mode.
    struct Way {
        Route route;
        std::unique_ptr<MappedRoute, Unmap> pages;
        unsigned calls = 0; // while it has no pages
        bool tried = false; // to get them
    };

    // The one that was used last. Its route is empty if there is none.
    [[nodiscard]] Way& current() { return current_; }

    // Makes the route that covers `offset` the current one, if there is such.
    [[nodiscard]] bool turn_to(Offset offset) {
        return current_.route.covers(offset) || (earlier_ != nullptr && search(offset));
    }

    // A new route is the current one. It displaces those that it does in the server (idl/file.idl).
    void add(const Route& route);

    // The same, and displaces all. It allocates nothing.
    void replace(const Route& route) { current_ = {route}; }

    void clear() {
        current_ = {};
        earlier_.reset();
    }

private:
    struct Discard {
        void operator()(std::vector<Way>* ways) const;
    };

    [[nodiscard]] bool search(Offset offset);

    Way current_;
    std::unique_ptr<std::vector<Way>, Discard> earlier_; // most files never have a second route
};

} // namespace fs
