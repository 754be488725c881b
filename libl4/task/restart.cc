#include <protocol/lifecycle.h>
#include <task/restart.h>

#include "libl4/task/runtime.h"

namespace task {

protocol::Result<Location> locate(std::size_t on) {
    const auto found = protocol::Lifecycle::Client{runtime::root()}.locate(on);
    if (!found) {
        return std::unexpected(found.error());
    }
    return Location{{found->thread}, found->losses, found->crashes};
}

protocol::Result<Connection> connect(std::size_t /*on*/, Principal /*principal*/) {
    return std::unexpected(protocol::Error::not_supported);
}

} // namespace task
