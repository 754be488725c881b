// The manifest's tasks, and the first capabilities that join them.
//
// The service thread sizes all of this before the director starts. The director fills in the rest
// and then says `booted`, after which nothing here changes.
#pragma once

#include <l4/types.h>
#include <protocol/file_types.h>
#include <task/id.h>

#include <vector>

#include "servers/root/manifest.h"

namespace root {

struct WiredServer {
    const TaskRecord* record;
    task::Id id;
    bool started = false;
    bool per_app = false;

    [[nodiscard]] l4::ThreadId thread() const { return {id.raw}; }
};

struct WiredApp {
    const TaskRecord* record;
    task::Id id;
    protocol::FileId root_directory{};
    std::vector<l4::Word> inspectors; // for an operator, one at each server
};

struct Wiring {
    std::vector<WiredServer> servers;
    std::vector<WiredApp> apps;
};

} // namespace root
