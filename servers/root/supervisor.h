// The life of a run: what follows when a task ends, and how the run itself ends.
//
//   booting    The director starts the servers and connects the apps. If a server dies now, the
//              director may be waiting for it, so the run ends on the spot.
//   running    Until the app named "shell" ends (without one, the last app), an operator powers
//              off, or a server dies other than by `kill`.
//   stopping   The apps are gone, and the director stops the servers from the top down. Once a
//              server is dead, that has a deadline.
//
// All of this runs on the service thread, and never waits for a task while the run goes on.
#pragma once

#include <l4/types.h>

#include <optional>
#include <string>
#include <vector>

#include "servers/root/death_notices.h"
#include "servers/root/output.h"
#include "servers/root/quotas.h"
#include "servers/root/task_table.h"
#include "servers/root/wiring.h"

namespace root {

class Supervisor {
public:
    Supervisor(TaskTable& tasks, const Wiring& wiring, const task::Startup& common)
        : tasks(tasks), wiring(wiring), common(common) {}

    // The running task that sent the message in hand, or null.
    [[nodiscard]] Task* sender(l4::ThreadId thread);

    // These may remove the task from the table.
    void exit(Task& task, l4::Word status);
    void crash(Task& task, const Line& report);
    void kill(Task& server);
    void discard(Task& child);
    void power_off(Task& app, l4::Word status);

    // Answers the child's waiter and removes the child, if it has ended and is waited for.
    void settle(Task& child);

    // True while servers are so far behind with death notices that no more tasks should be made.
    [[nodiscard]] bool congested() const;

    // The director's calls.
    void booted(bool succeeded);
    void director_waits();
    [[noreturn]] void finish(bool clean);

    // Does what has come due, and says how long the service thread may now wait.
    [[nodiscard]] l4::Time tick();

    TaskTable& tasks;
    Quotas quotas{tasks};
    const Wiring& wiring;
    const task::Startup& common; // what every task's startup block begins with

private:
    enum class Phase : std::uint8_t { booting, running, stopping };

    void end(Task& task, task::Ending how);
    void tear_down(Task& task, task::Ending how);
    void lose_server();
    void stop();
    [[nodiscard]] bool ends_run(const Task& app) const;
    void worsen(Status status);
    void report(const Line& line);
    void feed_director();

    Phase phase_ = Phase::booting;
    Status status_ = Status::success;
    bool degraded_ = false;
    std::optional<l4::Word> stop_deadline_;
    task::Id caller_{};
    DeathNotices notices_;
    l4::Word next_delivery_ = 0;
    std::vector<std::string> reports_;
    bool director_waiting_ = false;
};

} // namespace root
