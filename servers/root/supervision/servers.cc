#include "servers/root/supervision/servers.h"

#include <l4/kip.h>
#include <task/restart.h>

#include <algorithm>
#include <utility>

#include "servers/root/devices/drivers.h"
#include "servers/root/machine/interrupts.h"

namespace root {
namespace {

using State = WiredServer::State;

constexpr std::size_t max_recent_crashes = 5;
constexpr l4::Word crash_memory_seconds = 60;
constexpr unsigned max_failed_starts = 3;

bool has_changes(const Task& task) {
    return task::has_stake(task.startup(), task::Stake::changes) ||
           task::has_stake(task.startup(), task::Stake::mapped_pages);
}

} // namespace

// No Pistachio has this feature.
Servers::Servers(TaskTable& tasks, const Loader& loader, Director& director)
    : kernel_allows_restart(l4::kip().has_feature(l4::feature::port_ranges)), tasks_(tasks),
      loader_(loader), director_(director) {}

ServerSet Servers::beneath(const TaskRecord& record) const {
    ServerSet below;
    for (const Dependency& on : record.on) {
        below |= servers_[on.server].below;
        below[on.server] = true;
    }
    return below;
}

void Servers::add(const TaskRecord& record, Task& task) {
    servers_.push_back(
        {.record = &record, .index = servers_.size(), .id = task.id, .below = beneath(record)});
    task.principal = servers_.size();
    servers_.back().is_undecided = !record.alternatives.empty();
    if (record.is_vacancy()) {
        servers_.back().state = State::vacant;
        task.end({});
    } else if (record.alternatives.empty()) {
        loader_.load_first(task, record);
    }
}

protocol::Result<void> Servers::occupy(WiredServer& place, const TaskRecord& record) {
    Task& task = tasks_.renew(task_of(place));
    place.id = task.id;
    task.name = record.name;
    if (const auto loaded = loader_.load(task, record, {.startup = loader_.common}); !loaded) {
        task.end({});
        return std::unexpected(loaded.error().error);
    }
    place = {.record = &record,
             .index = place.index,
             .id = task.id,
             .below = beneath(record),
             .is_added = true};
    return {};
}

void Servers::put_below_views(const WiredServer& added) {
    ServerSet views;
    for (WiredServer& server : servers_) {
        views[server.index] = server.record->shows_media;
        if (views[server.index] || (server.below & views).any()) {
            server.below |= added.below;
            server.below[added.index] = true;
        }
    }
}

bool Servers::vacate(WiredServer& server, const TaskRecord& vacancy, bool has_stopped) {
    deliver_notices({});
    if (!is_revoked(server)) {
        return false;
    }
    answer_waiters();
    task_of(server).reclaim(false);
    if (has_stopped) { // and so has its device
        devices::free_remains(server.id);
    }
    for (WiredServer& above : servers_) {
        if (above.below[server.index]) {
            above.below[server.index] = false;
            above.former_losses += server.losses;
            above.former_crashes += server.crashes;
        }
    }
    server = {.record = &vacancy, .index = server.index, .id = server.id, .state = State::vacant};
    return true;
}

WiredServer* Servers::named(std::string_view name) {
    const auto found = std::ranges::find_if(servers_, [name](const WiredServer& server) {
        return server.state != State::vacant && server.record->name == name;
    });
    return found != servers_.end() ? &*found : nullptr;
}

protocol::Result<void> Servers::choose(const WiredServer& chooser, std::string_view type) {
    for (WiredServer& server : servers_) {
        const std::vector<TaskRecord>& others = server.record->alternatives;
        const auto found = std::ranges::find(others, type, &TaskRecord::type);
        if (server.is_undecided && server.below[chooser.index] && found != others.end()) {
            server.record = &*found;
            task_of(server).name = found->name;
            return {};
        }
    }
    return std::unexpected(protocol::Error::not_found);
}

void Servers::started(WiredServer& server) {
    server.state = State::running;
    server.has_started = true;
    server.failed_starts = 0;
    devices::started(server.id);
    director_.log(Line{"%s %s", task_of(server).name.c_str(),
                       server.restarts == 0 ? "started" : "restarted"});
}

bool Servers::lose(WiredServer& server, Death death) {
    if (!server.alive()) {
        return false;
    }
    const Task& task = task_of(server);
    const bool was_starting = server.state == State::starting;
    const bool was_in_use =
        server.state != State::stopped && (!was_starting || server.restarts != 0);
    const bool unsynced = was_in_use && has_changes(task);
    // No server above may hide the loss of a lock from its holder.
    const bool ends_locks = std::ranges::any_of(servers_, [&](const WiredServer& other) {
        return (&other == &server || server.below[other.index]) && other.state == State::running &&
               task::has_stake(task_of(other).startup(), task::Stake::locks);
    });
    bool any_loss = false;
    const auto end = [&](WiredServer& ending, bool is_loss) {
        halt(ending);
        if (is_loss) {
            any_loss = true;
            ++ending.losses;
            director_.report(Line{"%s has lost the changes that were not yet synced",
                                  task_of(ending).name.c_str()});
        }
    };
    end(server, unsynced);
    for (WiredServer& above : servers_) {
        if (!above.below[server.index]) {
            continue;
        }
        above.disturbed = true;
        above.stuck_seconds = 0;
        if ((unsynced || ends_locks) && above.alive()) {
            end(above, !unsynced && has_changes(task_of(above)));
        }
    }
    judge(server, death, was_starting);
    return any_loss;
}

void Servers::cycle_power(WiredServer& lowest) {
    ++lowest.losses;
    for (WiredServer& server : servers_) {
        if (!lowest.below[server.index] && !server.record->is_driver) {
            server.starts_afresh = true;
            if (server.alive()) {
                halt(server);
            }
        }
    }
}

void Servers::halt(WiredServer& server) {
    Task& task = task_of(server);
    const bool returns = kernel_allows_restart && server.record->restarts &&
                         (server.has_started || !server.is_added) &&
                         server.state != State::stopping && server.state != State::stopped;
    server.state = returns ? State::waiting : State::ended;
    task.halt({.crashed = true, .status = 0}, kernel_allows_restart);

    // It may have lent onwards the pages of a task whose end it had not yet heard of.
    for (const task::Id unheard : notices_.withdraw(server.thread())) {
        if (is_server(unheard)) {
            announce_end(unheard);
        }
    }
    announce_end(server.id);
    notices_.recall_courier();
}

void Servers::judge(WiredServer& server, Death death, bool was_starting) {
    if (death == Death::killed || (death == Death::failed_to_start && server.disturbed)) {
        return;
    }
    server.failed_starts += was_starting ? 1 : 0;
    if (death == Death::crashed) {
        ++server.crashes;
        std::erase_if(server.recent_crashes,
                      [this](l4::Word then) { return seconds - then >= crash_memory_seconds; });
        server.recent_crashes.push_back(seconds);
    }
    if (server.state == State::ended) {
        any_given_up = any_given_up || death == Death::crashed;
    } else if (server.recent_crashes.size() >= max_recent_crashes) {
        abandon(server, "it crashed or hung 5 times within a minute");
    } else if (server.failed_starts >= max_failed_starts) {
        abandon(server, "it failed to start 3 times in a row");
    }
}

void Servers::abandon(WiredServer& server, const char* reason) {
    server.state = State::ended;
    any_given_up = true;
    director_.report(Line{"%s is given up: %s", task_of(server).name.c_str(), reason});
}

void Servers::advance() {
    deliver_notices({});
    for (WiredServer& server : servers_) {
        if (Task& task = task_of(server); task.ending && server.state != State::vacant) {
            if (!is_revoked(server)) {
                continue;
            }
            task.reclaim(server.state == State::waiting);
        }
        end_if_unsupported(server);
        if (server.state == State::waiting && has_turn(server)) {
            launch(server);
        }
    }
    answer_waiters();
    notices_.send_courier([this](const auto& notice) { return delays_restart(notice); });
}

bool Servers::delays_restart(const DeathNotices::Notice& notice) const {
    const l4::Word first = loader_.common.server_slots.start;
    return is_server(notice.ended) && servers_[task::slot_of(notice.ended.raw) - first]
                                          .below[task::slot_of(notice.server.raw) - first];
}

bool Servers::is_revoked(const WiredServer& server) const {
    return std::ranges::none_of(notices_.pending(), [&](const DeathNotices::Notice& notice) {
        return notice.ended == server.id && delays_restart(notice);
    });
}

void Servers::end_if_unsupported(WiredServer& server) {
    for (const Dependency& on : server.record->on) {
        if (server.state == State::waiting && servers_[on.server].state == State::ended) {
            server.state = State::ended;
            director_.report(Line{"%s cannot restart without %s", task_of(server).name.c_str(),
                                  task_of(servers_[on.server]).name.c_str()});
        }
    }
}

// At boot servers start one by one, as they may ask for passphrases. So do drivers at any time, as
// they may share a controller.
bool Servers::has_turn(const WiredServer& server) const {
    const bool is_first = !task_of(server).ending;
    return std::ranges::none_of(servers_, [&](const WiredServer& other) {
        const bool rivals = is_first || (server.record->is_driver && other.record->is_driver &&
                                         !other.below[server.index]);
        return (server.below[other.index] && other.coming()) ||
               (rivals && other.state == State::starting);
    });
}

void Servers::launch(WiredServer& server) {
    Task* task = &task_of(server);
    if (std::exchange(server.is_undecided, false)) {
        loader_.load_first(*task, *server.record);
    } else if (task->ending) {
        task = &tasks_.renew(*task);
        server.id = task->id;
        ++server.restarts;
        Launch launch{.startup = loader_.common};
        launch.startup.is_restart = std::exchange(server.starts_afresh, false) ? 0 : 1;
        // One that was given a passphrase would only derive the same key again, which is slow.
        if (launch.startup.is_restart == 0 && server.record->input.empty()) {
            task->memory.release(task::layout::keepsake);
        }
        if (!loader_.load(*task, *server.record, launch)) {
            task->end({.crashed = true, .status = 0});
            abandon(server, "there is no memory to start it again");
            return;
        }
    }
    server.state = State::starting;
    server.disturbed = false;
    server.progress = ~l4::Word{0}; // the time until the first look is no full second
    server.stuck_seconds = 0;
    if (!task->run()) {
        task->end({.crashed = true, .status = 0});
        abandon(server, "the kernel has no room for it");
    }
}

void Servers::start_no_more() {
    for (WiredServer& server : servers_) {
        if (server.state == State::waiting) {
            server.state = State::ended;
        }
    }
}

protocol::ServerLocation Servers::location(const WiredServer& server) const {
    protocol::ServerLocation where{server.id.raw, server.losses + server.former_losses,
                                   server.crashes + server.former_crashes};
    for (const WiredServer& other : servers_) {
        if (server.below[other.index]) {
            where.losses += other.losses;
            where.crashes += other.crashes;
        }
    }
    return where;
}

void Servers::await(l4::ThreadId thread, const WiredServer& server) {
    std::erase_if(waiters_, [thread](const Waiter& waiter) { return waiter.thread == thread; });
    waiters_.push_back({thread, server.index});
}

void Servers::answer_waiters() {
    std::erase_if(waiters_, [this](const Waiter& waiter) {
        const WiredServer& server = servers_[waiter.server];
        if (server.coming()) {
            return false;
        }
        protocol::Result<protocol::ServerLocation> answer = location(server);
        if (!server.alive()) {
            answer = std::unexpected(protocol::Error::input_output);
        }
        static_cast<void>(protocol::Lifecycle::reply_locate(waiter.thread, answer));
        return true;
    });
}

bool Servers::awaits_answer(l4::ThreadId thread) const {
    return interrupts::is_waiting(thread) ||
           std::ranges::find(waiters_, thread, &Waiter::thread) != waiters_.end();
}

void Servers::announce_end(task::Id ended, task::Id app) {
    std::erase_if(waiters_, [ended](const Waiter& waiter) {
        return task::id_of(waiter.thread.raw) == ended;
    });
    for (const WiredServer& server : servers_) {
        if (server.alive()) {
            notices_.post(server.thread(), ended, app);
        }
    }
}

bool Servers::is_unannounced(task::Id ended) const {
    const auto& pending = notices_.pending();
    return std::ranges::find(pending, ended, &DeathNotices::Notice::ended) != pending.end();
}

void Servers::forget_apps() {
    notices_.drop([this](task::Id ended) { return !is_server(ended); });
}

bool Servers::is_server(task::Id task) const {
    return loader_.common.server_slots.contains(task::slot_of(task.raw));
}

void Servers::deliver_notices(task::Id caller) {
    notices_.deliver(
        [&](l4::ThreadId server) { return server.raw != caller.raw && !awaits_answer(server); });
}

} // namespace root
