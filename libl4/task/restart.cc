#include <protocol/lifecycle.h>
#include <protocol/server.h>
#include <task/restart.h>
#include <task/task.h>

#include <utility>

#include "libl4/task/runtime.h"

namespace task {

protocol::Result<Location> locate(std::size_t on) {
    const auto found = protocol::Lifecycle::Client{runtime::root()}.locate(on);
    if (!found) {
        return std::unexpected(found.error());
    }
    return Location{{found->thread}, found->losses, found->crashes};
}

protocol::Result<Connection> connect(std::size_t on, Principal principal) {
    for (;;) {
        const auto location = locate(on);
        if (!location) {
            return std::unexpected(location.error());
        }
        const auto id = protocol::Server::Client{location->thread}.connect(
            self().raw, on, std::to_underlying(principal));
        if (id) {
            return Connection{*id, *location};
        }
        if (id.error() != protocol::Error::server_gone) {
            return std::unexpected(id.error());
        }
    }
}

} // namespace task
