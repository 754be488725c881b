// Tells the servers which tasks have ended, without ever waiting for one of them.
#pragma once

#include <l4/types.h>
#include <task/id.h>

#include <cstddef>
#include <vector>

namespace root {

class DeathNotices {
public:
    void post(l4::ThreadId server, task::Id ended) { pending_.push_back({server, ended}); }

    // Sends to each server that is ready for it. `caller` awaits an answer from the root task, and
    // would take a notice for that. So would a driver that awaits an interrupt.
    void deliver(task::Id caller);

    [[nodiscard]] std::size_t backlog() const { return pending_.size(); }

private:
    struct Notice {
        l4::ThreadId server;
        task::Id ended;
    };

    std::vector<Notice> pending_;
};

} // namespace root
