#include "libfs/client/names/subtrees.h"

#include <protocol/capability.h>
#include <task/task.h>

#include "libfs/client/names/spare_memory.h"
#include "libfs/common/path.h"

namespace fs {
namespace {

// Past this many the task starts afresh, so that routes never take many of its shares.
constexpr std::size_t max_places = 1024;

// Takes a name off the path, if that is a directory's.
std::optional<std::string_view> take_directory(std::string_view& path, bool whole) {
    std::string_view rest = path;
    const std::string_view name = take_name(rest);
    if (name.empty() || (rest.empty() && !whole)) {
        return std::nullopt;
    }
    path = rest;
    return name;
}

} // namespace

void leave(protocol::Entrance& entrance) {
    if (const FileId route = std::exchange(entrance, {}).route; route.server != 0) {
        static_cast<void>(protocol::Capability::Client{server_of(route)}.close(route.local_id));
    }
}

Subtrees::Place& Subtrees::descend(std::string_view& path, bool whole) {
    for (Place* place = &top_;;) {
        std::string_view rest = path;
        const auto name = place->beneath.empty() ? std::nullopt : take_directory(rest, whole);
        const auto found = name ? place->beneath.find(*name) : place->beneath.end();
        if (found == place->beneath.end()) {
            return *place;
        }
        place = &found->second;
        path = rest;
    }
}

Way Subtrees::search(std::string_view path, bool whole) {
    std::string_view rest = path;
    Place& place = descend(rest, whole);
    if (place.entrance.rights == 0 && !place.refused &&
        (std::exchange(place.wanted, true) || &place == &top_)) {
        const std::size_t length = path.size() - rest.size();
        enter(place, path.substr(0, length - (length != 0 && !rest.empty() ? 1 : 0)));
    }
    if (place.refused) {
        add_beneath(place, rest, whole);
        return {};
    }
    return {place.entrance, rest};
}

void Subtrees::add_beneath(Place& place, std::string_view rest, bool whole) {
    const auto name = take_directory(rest, whole);
    if (name && ++places_ > max_places) {
        top_.beneath.clear();
        places_ = 0;
    } else if (name && has_memory_to_keep(name->size())) {
        place.beneath[std::string(*name)].wanted = true;
    }
}

// A task that may not locate its servers couldn't tell that a change of its own was lost.
void Subtrees::enter(Place& place, std::string_view path) {
    Connection* connection = root_.connection();
    if (connection == nullptr) {
        place.refused = true;
        return;
    }
    auto entrance = root_.persist([&](const FileId& base) {
        return protocol::Subtree::Client{server_of(base)}.enter(
            base.local_id, task::self().raw, all_rights, protocol::all_uses, {}, path);
    });
    place.wanted = false;
    place.refused = entrance == fail(Error::not_supported);
    if (entrance && connection->locate()) {
        place.entrance = *entrance;
    } else if (entrance) {
        leave(*entrance);
        place.refused = true;
    }
    connection->note_bypass();
}

void Subtrees::note_fence(std::string_view path, bool whole) {
    Place& place = descend(path, whole);
    add_beneath(place, path, whole);
}

void Subtrees::note_end(std::string_view path, bool whole) {
    Place& place = descend(path, whole);
    leave(place.entrance);
    place.wanted = true;
}

} // namespace fs
