// idl/subtree.idl. A server need give no directory route, but one that it gives must show nothing
// else than the server does.
#include <protocol/subtree.h>
#include <task/task.h>

#include "apps/conform/case.h"

using namespace conform;

namespace {

constexpr std::size_t glimpse = 512;

bool means_ask_the_base(Error error) {
    return error == Error::out_of_range || error == Error::not_supported;
}

// Closed if the server gives none.
Result<Handle> route_from(const FileId& directory) {
    const auto entrance = protocol::Subtree::Client{fs::server_of(directory)}.enter(
        directory.local_id, task::self().raw, fs::all_rights, protocol::all_uses, {}, "");
    return entrance == fs::fail(Error::not_supported) ? Handle()
                                                      : Handle(MUST("enter", entrance).route);
}

CASE(a_directory_route_shows_what_the_server_does, tree) {
    const Handle route = TRY(route_from(target.root.base()));
    for (const auto& [path, entry] : route.is_open() ? target.seen : std::vector<Listed>()) {
        during(path);
        const auto shown = route.status(path);
        if (!shown && means_ask_the_base(shown.error())) {
            continue;
        }
        const fs::Attributes there = MUST("status at the server", target.root.status(path));
        equal("identity", MUST("status by the route", shown).identity, there.identity);
        equal("size", shown->size, there.size);
        if (const auto opened = route.open(path, fs::read_rights)) {
            const Handle file =
                MUST("open at the server", target.root.open(path, fs::read_rights)).handle;
            same_bytes("read by the route, against the server",
                       TRY(contents(opened->handle, 0, glimpse)), TRY(contents(file, 0, glimpse)));
        }
    }
    return {};
}

CASE(revoking_a_directory_ends_its_route, tree) {
    const FileId lent = MUST("delegate", target.root.delegate(task::self(), fs::read_rights));
    const Handle route = TRY(route_from(lent));
    MUST("revoke", fs::revoke(target.root.base(), lent));
    if (route.is_open()) {
        refused("status by the route", route.status(""), Error::bad_capability);
    }
    return {};
}

} // namespace
