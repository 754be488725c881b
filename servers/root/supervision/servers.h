// The servers' lives, from their first start through each restart: see docs/internals/restart.md.
//
// Nothing here waits. A server connects downwards by itself, and a client that has lost a server
// asks where it is now and is answered once it runs. So every wait is for something lower, and
// deaths can overlap in any way without a deadlock.
//
// A dead server's address space stays until all the servers below have taken its death notice.
// Until then one of them may be copying from pages that it lent, or honouring a route that it gave.
// Only then does its successor start.
#pragma once

#include <protocol/lifecycle.h>

#include <span>
#include <vector>

#include "servers/root/loading/loader.h"
#include "servers/root/supervision/death_notices.h"
#include "servers/root/supervision/director.h"
#include "servers/root/supervision/wiring.h"
#include "servers/root/tasks/task_table.h"

namespace root {

enum class Death : std::uint8_t { killed, crashed, failed_to_start };

class Servers {
public:
    Servers(TaskTable& tasks, const Loader& loader, Director& director);

    // Its program starts when its turn comes.
    void add(const TaskRecord& record, Task& task);

    // Puts a server in a vacancy. Its program starts when its turn comes.
    protocol::Result<void> occupy(WiredServer& place, const TaskRecord& record);
    void put_below_views(const WiredServer& added); // those that show media

    // Undoes both for a server that has ended. False while one below has yet to learn of that.
    [[nodiscard]] bool vacate(WiredServer& server, const TaskRecord& vacancy, bool has_stopped);

    // Settles which alternative runs for a server above `chooser`.
    protocol::Result<void> choose(const WiredServer& chooser, std::string_view type);

    [[nodiscard]] std::span<WiredServer> all() { return servers_; }
    [[nodiscard]] WiredServer& of(const Task& server) { return servers_[server.principal - 1]; }
    [[nodiscard]] Task& task_of(const WiredServer& server) const { return *tasks_.find(server.id); }

    [[nodiscard]] WiredServer* named(std::string_view name); // or null

    void started(WiredServer& server);

    // Ends the server's task, and no other.
    void halt(WiredServer& server);

    // Ends the server's task, and those above it if changes or locks end with it. Says whether
    // changes did.
    bool lose(WiredServer& server, Death death);

    // Ends `lowest` and all that are neither below it nor drivers. Their successors inherit
    // nothing.
    void cycle_power(WiredServer& lowest);

    // Reclaims the dead, starts those whose turn it is, and answers those who wait for them.
    void advance();

    // For a boot that has failed.
    void start_no_more();

    // Where the server is now, and the counts that go with that.
    [[nodiscard]] protocol::ServerLocation location(const WiredServer& server) const;

    // `thread` gets the answer to its `locate` once the server has started or ended.
    void await(l4::ThreadId thread, const WiredServer& server);

    // Whether a server's thread awaits the root task's answer, and would take any message for that.
    [[nodiscard]] bool awaits_answer(l4::ThreadId thread) const;

    void announce_end(task::Id ended, task::Id app = {});
    void forget_apps(); // drops the notices about them
    void deliver_notices(task::Id caller);
    [[nodiscard]] std::size_t notice_backlog() const { return notices_.pending().size(); }
    [[nodiscard]] std::size_t notice_backlog_of(task::Id app) const {
        return std::ranges::count(notices_.pending(), app, &DeathNotices::Notice::app);
    }
    [[nodiscard]] bool is_unannounced(task::Id ended) const;
    void courier_waits(bool delivered) { notices_.courier_waits(delivered); }

    // Pistachio doesn't wake those who call a thread that is then deleted.
    const bool kernel_allows_restart;
    l4::Word seconds = 0; // the watchdog's count
    bool any_given_up = false;

private:
    struct Waiter {
        l4::ThreadId thread;
        std::size_t server;
    };

    [[nodiscard]] bool is_server(task::Id task) const;
    [[nodiscard]] ServerSet beneath(const TaskRecord& record) const;
    void judge(WiredServer& server, Death death, bool was_starting);
    void abandon(WiredServer& server, const char* reason);
    [[nodiscard]] bool delays_restart(const DeathNotices::Notice& notice) const;
    [[nodiscard]] bool is_revoked(const WiredServer& server) const;
    [[nodiscard]] bool has_turn(const WiredServer& server) const;
    void end_if_unsupported(WiredServer& server);
    void launch(WiredServer& server);
    void answer_waiters();

    TaskTable& tasks_;
    const Loader& loader_;
    Director& director_;
    std::vector<WiredServer> servers_;
    std::vector<Waiter> waiters_;
    DeathNotices notices_;
};

} // namespace root
