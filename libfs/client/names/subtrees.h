// The directory routes (idl/subtree.idl) that this task has from its root, by their paths.
//
// Mostly one route covers the whole tree, perhaps with fences. Where the layers give none, or a
// path meets a fence, the directory one name further down is asked for when it is next used but
// one.
#pragma once

#include <protocol/subtree.h>

#include <map>
#include <string>

#include "libfs/client/handle.h"

namespace fs {

// A route, and a path from its directory. Without a route it allows nothing.
struct Way {
    protocol::Entrance entrance{};
    std::string_view path;

    [[nodiscard]] bool allows(Rights rights, std::uint64_t uses) const {
        return includes(entrance.rights, rights | protocol::right_attributes) &&
               includes(entrance.uses, uses);
    }
    [[nodiscard]] l4::ThreadId server() const { return server_of(entrance.route); }
    [[nodiscard]] std::uint64_t id() const { return entrance.route.local_id; }
};

// Closes the route, if there is one.
void leave(protocol::Entrance& entrance);

class Subtrees {
public:
    explicit Subtrees(const Anchor& root) : root_(root) {}

    // With `whole`, the path is a directory's, and the route may be that directory's own.
    [[nodiscard]] Way find(std::string_view path, bool whole = false) {
        return top_.beneath.empty() && top_.entrance.rights != 0 ? Way{top_.entrance, path}
                                                                 : search(path, whole);
    }

    // What a call by the way that find() gave has shown.
    void note_fence(std::string_view path, bool whole = false);
    void note_end(std::string_view path, bool whole = false);

private:
    struct Place {
        Place() = default;
        Place(const Place&) = delete;
        Place& operator=(const Place&) = delete;
        ~Place() { leave(entrance); }

        protocol::Entrance entrance{};
        bool refused = false;
        bool wanted = false; // it has been needed before
        std::map<std::string, Place, std::less<>> beneath;
    };

    // The deepest place on `path`, which loses the names up to there.
    Place& descend(std::string_view& path, bool whole);
    Way search(std::string_view path, bool whole);
    void add_beneath(Place& place, std::string_view rest, bool whole);
    void enter(Place& place, std::string_view path);

    const Anchor& root_;
    Place top_;
    std::size_t places_ = 0;
};

} // namespace fs
