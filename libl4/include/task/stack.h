// The running stack, as the root task sees it.
#pragma once

#include <l4/types.h>
#include <protocol/errors.h>
#include <task/id.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace task {

struct ServerInfo {
    std::string name;
    std::string type;
    std::vector<std::string> on; // each "SERVER" or "SERVER:/path"
    l4::ThreadId thread;
    bool running;
    bool restarting; // if neither, it has ended for good
    std::uint64_t restarts;
    std::uint64_t losses; // its deaths with unsynced state
};

// Lowest first.
[[nodiscard]] protocol::Result<std::vector<ServerInfo>> servers();

// NoSuchTask once the task has ended.
[[nodiscard]] protocol::Result<std::string> name_of(Id task);

// The main thread of the running server or app that the stack file calls `name`, or NoSuchTask.
// All apps exist before any of them runs.
[[nodiscard]] protocol::Result<l4::ThreadId> find(std::string_view name);

// Ends a server as a crash would, but without counting against it. For operators.
[[nodiscard]] protocol::Result<void> kill(Id server);

// Ends every app without flushing its stdio, and stops the servers. `status` counts as the caller's
// exit status. Returns only if the caller is no operator.
[[nodiscard]] protocol::Error power_off(int status = 0);

} // namespace task
