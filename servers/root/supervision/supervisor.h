// The life of a run: what follows when a task ends, and how the run itself ends.
//
//   booting    The servers start, and the director connects the apps. If a server dies now, the
//              others are stopped. So they are if the host interrupts, and no app runs then.
//   running    Until all apps but daemons have ended, an operator powers off, the host interrupts,
//              or the console dies. A server that dies is restarted (servers.h). If the kernel
//              doesn't allow that, a crash ends the run.
//   stopping   The apps are gone, and the director stops the servers from the top down. One that
//              is restarting is waited for, so that it can repair what its predecessor left.
//
// All of this runs on the service thread, and never waits for a task while the run goes on.
#pragma once

#include <l4/types.h>

#include <csignal>
#include <vector>

#include "servers/root/crashes/unwind.h"
#include "servers/root/family/shared_opens.h"
#include "servers/root/supervision/additions.h"
#include "servers/root/supervision/output.h"
#include "servers/root/supervision/servers.h"
#include "servers/root/tasks/quotas.h"

namespace root {

class Supervisor {
public:
    Supervisor(TaskTable& tasks, const Loader& loader, std::span<const TaskRecord> recipes)
        : tasks(tasks), common(loader.common), shell(loader.shell),
          servers(tasks, loader, director_), additions(tasks, servers, recipes) {}

    void add_app(const TaskRecord& record, Task& app);

    // The running task that sent the message in hand, or null.
    [[nodiscard]] Task* sender(l4::ThreadId thread);

    // The manifest's record of a Task::principal, or null.
    [[nodiscard]] const TaskRecord* record_of(l4::Word principal);
    [[nodiscard]] bool is_operator(const Task& task);

    // These may remove the task from the table.
    void exit(Task& task, l4::Word status);
    void end_crashed(Task& task, const Registers* registers); // as Task::crash says
    void signal(Task& task, int signal, task::Id sender);
    void die_of(Task& task, int signal);
    void kill(WiredServer& server);
    void cycle_power(WiredServer& lowest);
    void discard(Task& child);
    void forget(Task& child); // one that has ended
    void power_off(const Task& caller, l4::Word status);

    // The host wants the run to end now, with all that is finished kept.
    void interrupt();

    // True while servers are so far behind with an app's death notices that it must make no more
    // tasks.
    [[nodiscard]] bool congested(task::Id app) const;

    // Tells what has happened to devices, and ends the drivers whose devices have strayed.
    void hear_device_news();

    // The calls of a server that is starting. `on` is what it could not connect to, if anything.
    void started(WiredServer& server);
    void failed(WiredServer& server, protocol::Error error, const Dependency* on);

    // The calls of the root task's other threads.
    void director_waits();
    void connected(const protocol::Result<void>& outcome, const protocol::FileId& connection);
    void stopped(const protocol::Result<void>& outcome);
    void second_passed();
    void courier_waits(bool delivered);

    // Says how long the service thread may now wait. A reply may lie in its message registers, so
    // anything bigger than a notice is left to proceed(), which runs when that wait has timed out.
    [[nodiscard]] l4::Time tick();
    void proceed();

    TaskTable& tasks;
    const task::Startup& common;
    const std::string_view shell; // its program; empty if the bundle has none
    Servers servers;
    Additions additions;
    Quotas quotas{tasks};
    SharedOpens opens{tasks, quotas};

private:
    enum class Phase : std::uint8_t { booting, running, stopping };

    void end(Task& task, task::Ending how);
    void note_cut_off(const Task& task, const char* cause);
    void name_awaited();
    void tear_down(Task& task, task::Ending how);
    void tell_parent(Task& child);
    void reclaim_apps();
    void lose(WiredServer& server, Death death);
    void report_unopened(const Dependency& on, protocol::Error error);
    void continue_boot();
    void fail_boot();
    void cut_boot_short();
    void stop();
    void continue_stop();
    void order_stop(WiredServer& server);
    [[noreturn]] void finish();
    [[nodiscard]] bool is_awaited(const WiredApp& app) const;
    void worsen(Status status);

    Director director_;
    std::vector<WiredApp> apps_;
    Phase phase_ = Phase::booting;
    Status status_ = Status::success;
    bool clean_ = true;
    bool boot_interrupted_ = false;
    bool due_ = true; // proceed() has work
    std::size_t connected_apps_ = 0;
    WiredServer* being_stopped_ = nullptr;
    unsigned seconds_after_shell_ = 0;
    unsigned unclean_stop_seconds_ = 0;
    unsigned interrupted_boot_seconds_ = 0;
    task::Id caller_{};
    l4::Word next_delivery_ = 0;
};

} // namespace root
