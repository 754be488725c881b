#include "servers/root/supervision/supervisor.h"

#include <l4/syscalls.h>

#include <algorithm>
#include <string>
#include <utility>

#include "servers/root/crashes/report.h"
#include "servers/root/devices/drivers.h"
#include "servers/root/devices/news.h"
#include "servers/root/family/bell.h"
#include "servers/root/machine/real_time_clock.h"
#include "servers/root/supervision/watchdog.h"

namespace root {
namespace {

constexpr l4::Word retry_microseconds = 2000;
constexpr unsigned max_unclean_stop_seconds = 5;
constexpr unsigned max_interrupted_boot_seconds = 2;
constexpr unsigned quiet_waiting_seconds = 2;   // the first may be over at once
constexpr std::size_t max_notice_backlog = 512; // of one app
constexpr task::Ending crashed{.crashed = true, .status = 0};

task::Ending exited(l4::Word status) {
    return {.crashed = false, .status = static_cast<int>(status & 0xFF)};
}

} // namespace

void Supervisor::add_app(const TaskRecord& record, Task& app) {
    apps_.push_back({&record, app.id});
    app.principal = servers.all().size() + apps_.size();
}

Task* Supervisor::sender(l4::ThreadId thread) {
    caller_ = task::id_of(thread.raw);
    Task* task = tasks.find(caller_);
    if (task == nullptr || !task->running()) {
        return nullptr;
    }
    task->sleepers &= ~(l4::Word{1} << task::thread_index(thread.raw)); // it has given up
    return task;
}

const TaskRecord* Supervisor::record_of(l4::Word principal) {
    if (principal - 1 < servers.all().size()) {
        return servers.all()[principal - 1].record;
    }
    const l4::Word app = principal - 1 - servers.all().size();
    return app < apps_.size() ? apps_[app].record : nullptr;
}

bool Supervisor::is_operator(const Task& task) {
    return task.role == Role::app ? record_of(task.principal)->is_operator : task.is_deputy;
}

void Supervisor::exit(Task& task, l4::Word status) {
    if (task.crash) { // in another thread
        end_crashed(task, nullptr);
        return;
    }
    tasks.for_each([&](const Task& child) {
        if (child.parent == task.id && child.running()) {
            note_cut_off(child, (task.name + " ended without waiting for it").c_str());
        }
    });
    const task::Ending how = exited(status);
    if (task.role == Role::server || task.role == Role::console) {
        director_.report(Line{"%s ended with status %d", task.name.c_str(), how.status});
    } else if (task.role == Role::app && how.status != 0) {
        worsen(Status::failure);
    }
    end(task, how);
}

void Supervisor::note_cut_off(const Task& task, const char* cause) {
    director_.report(Line{"%s was cut off: %s", task.name.c_str(), cause});
    worsen(Status::failure);
}

void Supervisor::end_crashed(Task& task, const Registers* registers) {
    const auto [cause, ip, signal, is_overdue] = *task.crash;
    director_.report(Line{"%s crashed: %s, ip 0x%lx", task.name.c_str(), cause.c_str(), ip});
    if (registers != nullptr) {
        report_backtrace(director_, task, *registers, signal == SIGABRT ? ip : 0);
    }
    if (task.role != Role::server) {
        worsen(Status::crash);
    }
    end(task, {.crashed = true, .status = 0, .signal = signal});
}

void Supervisor::hear_device_news() {
    for (const auto& [text, is_only_logged, culprit] : std::exchange(devices::news, {})) {
        const Line line{"%s", text.c_str()};
        if (is_only_logged) {
            director_.log(line);
        } else if (culprit == task::Id{}) {
            director_.report(line);
        } else if (Task* task = tasks.find(culprit); task != nullptr && task->running()) {
            director_.report(line);
            worsen(task->role == Role::server ? Status::success : Status::crash);
            end(*task, crashed);
        }
    }
}

void Supervisor::signal(Task& task, int signal, task::Id sender) {
    if (signal != 0 && post_signal(task, signal, sender)) {
        die_of(task, signal);
    }
}

void Supervisor::die_of(Task& task, int signal) {
    constexpr int killed = 128;
    if (task.role == Role::child) {
        end(task, {.crashed = false, .status = killed + signal, .signal = signal});
    } else {
        exit(task, killed + l4::Word(signal));
    }
}

void Supervisor::kill(WiredServer& server) {
    lose(server, Death::killed);
}

void Supervisor::cycle_power(WiredServer& lowest) {
    due_ = true;
    servers.cycle_power(lowest);
}

void Supervisor::discard(Task& child) {
    tear_down(child, crashed);
    servers.deliver_notices(caller_);
    forget(child);
}

void Supervisor::power_off(const Task& caller, l4::Word status) {
    if (phase_ != Phase::running) {
        return;
    }
    const Task* asker = &caller; // a child is not cut off by its own request
    while (asker->role == Role::child && asker->parent != caller.app) {
        asker = tasks.find(asker->parent);
    }
    tasks.for_each([&](const Task& task) {
        const bool counts = task.role == Role::app
                                ? task.id != caller.app && !record_of(task.principal)->is_daemon
                                : task.role == Role::child && task.parent == caller.app;
        if (counts && task.running() && &task != asker) {
            note_cut_off(task, "the run was told to end");
        }
    });
    worsen(exited(status).status != 0 ? Status::failure : Status::success);
    stop();
}

void Supervisor::end(Task& task, task::Ending how) {
    if (task.role == Role::server && phase_ == Phase::booting) {
        director_.log(Line{"%s did not start: it ended", task.name.c_str()});
        worsen(how.crashed ? Status::crash : Status::failure);
        servers.lose(servers.of(task), Death::killed);
        fail_boot();
        return;
    }
    if (task.role == Role::server) {
        lose(servers.of(task), Death::crashed);
        return;
    }
    tear_down(task, how);
    if (task.role == Role::console) {
        set_console(l4::ThreadId::nil());
        worsen(Status::crash);
        clean_ = false;
        servers.start_no_more();
        stop();
    } else if (task.role == Role::app && std::ranges::none_of(apps_, [this](const WiredApp& app) {
                   return is_awaited(app);
               })) {
        stop();
    } else {
        servers.deliver_notices(caller_);
        reclaim_apps();
        tell_parent(task);
    }
}

void Supervisor::tear_down(Task& task, task::Ending how) {
    if (task.ending) {
        return;
    }
    if (Task* parent = tasks.find(task.parent)) {
        pass_time_on(task, *parent);
    }
    task.halt(how, servers.kernel_allows_restart);
    opens.drop_all(task);
    additions.task_ended(task.id);
    servers.announce_end(task.id, task.app);
    tasks.for_each([&](Task& other) {
        if (other.parent == task.id) {
            tear_down(other, crashed);
            other.parent = {};
        }
    });
}

void Supervisor::forget(Task& child) {
    child.parent = {};
    reclaim_apps();
}

// A server may still be copying from pages that the task lent it, and would write zeros instead.
void Supervisor::reclaim_apps() {
    tasks.for_each([this](Task& task) {
        if (task.ending && task.role != Role::server && !servers.is_unannounced(task.id)) {
            task.reclaim(false);
            if (task.role == Role::child && task.parent == task::Id{}) {
                tasks.remove(task);
            }
        }
    });
}

void Supervisor::lose(WiredServer& server, Death death) {
    due_ = true;
    // Those whose changes were lost may have ended, or never sync, so the status has to tell.
    if (servers.lose(server, death)) {
        worsen(Status::failure);
        clean_ = clean_ && (phase_ != Phase::stopping || server.is_added);
    }
    if (death != Death::crashed) {
        return;
    }
    const char* name = servers.task_of(server).name.c_str();
    if (server.coming()) {
        director_.report(Line{"restarting %s", name});
    } else if (!servers.kernel_allows_restart && phase_ == Phase::running) {
        director_.report(Line{"%s cannot be restarted on this kernel", name});
        stop();
    } else if (!server.record->restarts) {
        director_.report(Line{"%s is given up: the stack file says not to restart it", name});
    }
}

void Supervisor::tell_parent(Task& child) {
    Task* parent = tasks.find(child.parent);
    if (parent == nullptr) {
        return;
    }
    signal(*parent, SIGCHLD, child.id);
    ring(*parent);
    if ((mailbox_of(*parent)->ignored & task::family::bit_of(SIGCHLD)) != 0) {
        forget(child);
    }
}

bool Supervisor::congested(task::Id app) const {
    return servers.notice_backlog_of(app) >= max_notice_backlog;
}

// A stack that has only daemons runs for as long as they do.
bool Supervisor::is_awaited(const WiredApp& app) const {
    const auto is_daemon = [](const WiredApp& each) { return each.record->is_daemon; };
    return !tasks.find(app.id)->ending &&
           (!is_daemon(app) || std::ranges::all_of(apps_, is_daemon));
}

void Supervisor::name_awaited() {
    const auto is_ended_shell = [this](const WiredApp& app) {
        return app.record->name == "shell" && tasks.find(app.id)->ending;
    };
    if (phase_ != Phase::running || std::ranges::none_of(apps_, is_ended_shell) ||
        ++seconds_after_shell_ != quiet_waiting_seconds) {
        return;
    }
    std::string names;
    for (const WiredApp& app : apps_) {
        if (is_awaited(app)) {
            names.append(names.empty() ? "" : ", ").append(app.record->name);
        }
    }
    director_.report(Line{"shell has ended; waiting for %s", names.c_str()});
    director_.report(Line{
        "Ctrl-C stops waiting. An app with `daemon = true` in the stack file is not waited for"});
}

void Supervisor::worsen(Status status) {
    status_ = std::max(status_, status);
}

void Supervisor::director_waits() {
    director_.waits();
    due_ = due_ || phase_ != Phase::running || additions.has_work();
}

void Supervisor::courier_waits(bool delivered) {
    servers.courier_waits(delivered);
    due_ = due_ || delivered;
}

void Supervisor::second_passed() {
    devices::collect_faults();
    hear_device_news();
    if (phase_ == Phase::booting && boot_interrupted_ &&
        ++interrupted_boot_seconds_ > max_interrupted_boot_seconds) {
        cut_boot_short();
    }
    // On such a kernel the director may be waiting for a dead server.
    if (!servers.kernel_allows_restart && phase_ == Phase::stopping &&
        std::ranges::any_of(servers.all(), &WiredServer::dead) &&
        ++unclean_stop_seconds_ > max_unclean_stop_seconds) {
        director_.report(Line{"a server is stuck, and did not stop"});
        clean_ = false;
        finish();
    }
    // Pistachio takes its tick from that clock, and shares its index register.
    if (servers.kernel_allows_restart && follow_real_time_clock()) {
        tasks.for_each([](Task& task) { task.update_time(); });
    }
    if (const WiredServer* stuck = watchdog::look(servers)) {
        Task& task = servers.task_of(*stuck);
        director_.report(
            Line{"%s has not answered for %lu s", task.name.c_str(), stuck->stuck_seconds});
        end(task, crashed);
    }
    tasks.for_each([this](Task& task) {
        if (task.running() && task.crash && std::exchange(task.crash->is_overdue, true)) {
            end_crashed(task, nullptr);
        }
    });
    name_awaited();
}

l4::Time Supervisor::tick() {
    const task::Id caller = std::exchange(caller_, {});
    due_ = additions.take_news() || due_;
    if (!due_ && servers.notice_backlog() == 0) [[likely]] {
        return l4::Time::never();
    }
    // A stream of calls would keep the wait from ever timing out.
    if (const l4::Word now = l4::system_clock(); !due_ && now >= next_delivery_) {
        servers.deliver_notices(caller);
        due_ = true;
    }
    return due_ ? l4::Time::zero() : l4::Time::period(retry_microseconds);
}

void Supervisor::proceed() {
    hear_device_news();
    due_ = false;
    next_delivery_ = l4::system_clock() + retry_microseconds;
    servers.advance();
    WiredServer* const leaving = additions.advance();
    if (phase_ == Phase::running) {
        reclaim_apps();
        if (leaving != nullptr && director_.idle()) {
            order_stop(*leaving);
        }
    }
    if (phase_ == Phase::booting && servers.any_given_up) {
        fail_boot();
    }
    if (phase_ == Phase::booting && director_.idle()) {
        continue_boot();
    } else if (phase_ == Phase::stopping && director_.idle()) {
        continue_stop();
    }
}

} // namespace root
