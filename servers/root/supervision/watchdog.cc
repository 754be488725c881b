#include "servers/root/supervision/watchdog.h"

#include <l4/ipc.h>
#include <l4/syscalls.h>
#include <protocol/server.h>

#include <array>
#include <utility>

#include "servers/root/machine/interrupts.h"
#include "servers/root/tasks/own_thread.h"

namespace root::watchdog {
namespace {

std::array<std::byte, 4096> thread_stack;

[[noreturn]] void count_seconds() {
    for (;;) {
        l4::sleep(l4::Time::period(1'000'000));
        static_cast<void>(protocol::Direction::Client{l4::kip().root_task_id()}.second_passed());
    }
}

bool is_idle(const Servers& servers, const WiredServer& server) {
    if (!server.alive()) {
        return !server.coming();
    }
    return !servers.awaits_answer(server.thread()) &&
           protocol::Server::Client{server.thread(), l4::Timeouts::zero()}.wake();
}

// A driver gives its device a time-out of its own, and a first start may wait for a passphrase.
bool is_exempt(const WiredServer& server) {
    return server.record->patience == 0 || interrupts::is_waiting(server.thread()) ||
           (server.state == WiredServer::State::starting && server.restarts == 0);
}

} // namespace

bool start() {
    return start_own_thread(OwnThread::watchdog, "root/watchdog", count_seconds, thread_stack,
                            priority::task);
}

WiredServer* look(Servers& servers) {
    ++servers.seconds;
    ServerSet busy;
    for (WiredServer& server : servers.all()) {
        busy[server.index] = !is_idle(servers, server);
        if (!server.alive()) {
            continue;
        }
        const l4::Word progress = servers.task_of(server).startup().progress;
        if (std::exchange(server.progress, progress) != progress || !busy[server.index] ||
            is_exempt(server)) {
            server.stuck_seconds = 0;
            continue;
        }
        const bool may_wait_below = (busy & server.below).any() &&
                                    l4::schedule(server.thread()) != l4::ThreadState::running;
        if (!may_wait_below && ++server.stuck_seconds >= server.record->patience) {
            return &server;
        }
    }
    return nullptr;
}

} // namespace root::watchdog
