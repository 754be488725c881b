#include "servers/root/supervisor.h"

#include <l4/syscalls.h>
#include <protocol/director.h>
#include <protocol/spawn.h>

#include <algorithm>
#include <utility>

#include "servers/root/own_thread.h"

namespace root {
namespace {

constexpr l4::Word retry_microseconds = 2000;
constexpr l4::Word degraded_stop_microseconds = 5'000'000;
constexpr std::size_t max_notice_backlog = 4096;
constexpr task::Ending crashed{.crashed = true, .status = 0};

task::Ending exited(l4::Word status) {
    return {.crashed = false, .status = static_cast<int>(status & 0xFF)};
}

} // namespace

Task* Supervisor::sender(l4::ThreadId thread) {
    caller_ = task::id_of(thread.raw);
    Task* task = tasks.find(caller_);
    return task != nullptr && task->running() ? task : nullptr;
}

void Supervisor::exit(Task& task, l4::Word status) {
    const task::Ending how = exited(status);
    if (task.role == Role::server || task.role == Role::console) {
        report(Line{"%s ended with status %d", task.name.c_str(), how.status});
        worsen(phase_ == Phase::booting ? Status::failure : Status::crash);
    } else if (task.role == Role::app && how.status != 0) {
        worsen(Status::failure);
    }
    end(task, how);
}

void Supervisor::crash(Task& task, const Line& line) {
    report(line);
    worsen(Status::crash);
    end(task, crashed);
}

void Supervisor::kill(Task& server) {
    tear_down(server, crashed);
    lose_server();
    notices_.deliver(caller_);
}

void Supervisor::discard(Task& child) {
    tear_down(child, crashed);
    tasks.remove(child);
    notices_.deliver(caller_);
}

void Supervisor::power_off(Task& app, l4::Word status) {
    exit(app, status);
    stop();
}

void Supervisor::end(Task& task, task::Ending how) {
    tear_down(task, how);
    if (task.role == Role::server || task.role == Role::console) {
        lose_server();
        if (phase_ == Phase::booting) {
            finish(false);
        }
        stop();
    } else if (task.role == Role::app && ends_run(task)) {
        stop();
    } else {
        notices_.deliver(caller_);
        settle(task);
    }
}

void Supervisor::tear_down(Task& task, task::Ending how) {
    if (task.ending) {
        return;
    }
    task.end(how);
    if (task.role == Role::console) {
        set_console(l4::ThreadId::nil());
    }
    for (const WiredServer& server : wiring.servers) {
        notices_.post(server.thread(), task.id);
    }
    tasks.for_each([&](Task& other) {
        if (other.parent == task.id) {
            tear_down(other, crashed);
            tasks.remove(other);
        }
    });
}

void Supervisor::settle(Task& child) {
    if (child.ending && !child.waiter.is_nil()) {
        const protocol::Spawn::WaitReply ending{child.ending->crashed ? 1U : 0U,
                                                l4::Word(child.ending->status)};
        static_cast<void>(protocol::Spawn::reply_wait(child.waiter, ending));
        tasks.remove(child);
    }
}

bool Supervisor::congested() const {
    return notices_.backlog() >= max_notice_backlog;
}

bool Supervisor::ends_run(const Task& app) const {
    const auto runs = [this](const WiredApp& other) { return !tasks.find(other.id)->ending; };
    return app.name == "shell" || std::ranges::none_of(wiring.apps, runs);
}

void Supervisor::lose_server() {
    degraded_ = true;
    if (phase_ == Phase::stopping && !stop_deadline_) {
        stop_deadline_ = l4::system_clock() + degraded_stop_microseconds;
    }
}

void Supervisor::booted(bool succeeded) {
    phase_ = Phase::running;
    quotas.begin();
    for (const WiredApp& wired : wiring.apps) {
        Task& app = *tasks.find(wired.id);
        app.set_root_directory(wired.root_directory);
        if (succeeded && !app.run()) {
            report(Line{"the kernel has no room for %s", app.name.c_str()});
            succeeded = false;
        }
    }
    if (!succeeded) {
        worsen(Status::failure);
    }
    if (!succeeded || wiring.apps.empty()) {
        stop();
    }
}

void Supervisor::stop() {
    if (std::exchange(phase_, Phase::stopping) == Phase::stopping) {
        return;
    }
    for (const WiredApp& app : wiring.apps) {
        tear_down(*tasks.find(app.id), exited(0));
    }
    notices_ = {}; // stopping a server closes everything
    if (degraded_) {
        lose_server();
    }
    feed_director();
}

void Supervisor::finish(bool clean) {
    for (const std::string& text : reports_) {
        print(task::console::Stream::error, text);
    }
    if (!clean && !degraded_) {
        worsen(Status::failure);
    }
    end_run(status_, clean && !degraded_);
}

void Supervisor::worsen(Status status) {
    status_ = std::max(status_, status);
}

void Supervisor::report(const Line& line) {
    reports_.emplace_back(line.text());
    feed_director();
}

void Supervisor::director_waits() {
    director_waiting_ = true;
    feed_director();
}

void Supervisor::feed_director() {
    if (!director_waiting_ || (reports_.empty() && phase_ != Phase::stopping)) {
        return;
    }
    director_waiting_ = false;
    protocol::Direction::NextReportReply reply{degraded_ ? 1U : 0U, {}};
    if (!reports_.empty()) {
        reply.text = reports_.front();
    }
    const auto sent = protocol::Direction::reply_next_report(id_of(OwnThread::director), reply);
    if (sent && !reports_.empty()) {
        reports_.erase(reports_.begin());
    }
}

l4::Time Supervisor::tick() {
    const task::Id caller = std::exchange(caller_, {});
    if (notices_.backlog() == 0 && !stop_deadline_) [[likely]] {
        return l4::Time::never();
    }
    const l4::Word now = l4::system_clock();
    if (stop_deadline_ && now >= *stop_deadline_) {
        report(Line{"a server is stuck, and did not stop"});
        finish(false);
    }
    if (now >= next_delivery_) {
        notices_.deliver(caller);
        next_delivery_ = now + retry_microseconds;
    }
    return l4::Time::period(retry_microseconds);
}

} // namespace root
