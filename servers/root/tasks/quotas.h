// What an app, together with all its children, may take of memory, task slots and threads.
//
// A part of the memory is kept for the servers, and so is what a dead server had, for its
// successor. Of the rest, and of the task slots, half is set aside in equal parts for the apps,
// and the other half goes to whoever asks first. So a lone app can have nearly everything, and a
// greedy one leaves each other app its part.
//
// Use is counted afresh from the task table for each question, so there are no books to go wrong.
#pragma once

#include <l4/types.h>

#include "servers/root/tasks/task_table.h"

namespace root {

class Quotas {
public:
    static constexpr l4::Word max_threads_of_app = 512;

    explicit Quotas(const TaskTable& tasks) : tasks_(tasks) {}

    // Call it once the servers have started, and before the apps do.
    void begin();

    // What `app` may still take. Servers, whose `app` is none, have no quota.
    [[nodiscard]] l4::Word spare_bytes(task::Id app) const;
    [[nodiscard]] bool may_add_task(task::Id app) const;
    [[nodiscard]] bool may_add_threads(task::Id app, l4::Word count) const;

    // Shortens the time slice of a new thread of an app that has many, so that all of them
    // together keep the processor from others for no longer than a few would.
    void pace(task::Id app, l4::ThreadId thread) const;

private:
    struct Use {
        l4::Word bytes = 0;
        l4::Word tasks = 0;
        l4::Word threads = 0;
    };

    [[nodiscard]] Use use_of(task::Id app) const;
    [[nodiscard]] l4::Word owed_to_others(task::Id app, l4::Word Use::* resource) const;

    const TaskTable& tasks_;
    l4::Word servers_bytes_ = 0; // when the apps began
    l4::Word reserve_bytes_ = 0;
    Use part_; // of each app
};

} // namespace root
