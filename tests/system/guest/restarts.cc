// Restarts, as an operator on "high", which is on "low", sees them.
#include <protocol/recorder.h>
#include <task/memory.h>
#include <task/restart.h>
#include <task/stack.h>
#include <task/task.h>
#include <task/thread.h>

#include <atomic>
#include <tuple>

#include "tests/system/guest/test.h"

namespace test {
namespace {

constexpr std::size_t low = 0;
constexpr std::size_t high = 1;

task::ServerInfo info(std::size_t server) {
    return task::servers().value().at(server);
}

protocol::Recorded::Client running(std::size_t server) {
    while (info(server).restarting) {
        task::sleep(1'000'000);
    }
    return {info(server).thread};
}

void kill_now(std::size_t server) {
    check(task::kill(task::id_of(info(server).thread.raw)).has_value());
}

bool counts_are(std::uint64_t losses, std::uint64_t crashes) {
    const task::Location location = task::locate(0).value();
    return location.losses == losses && location.crashes == crashes;
}

void check_revoked_first() {
    const l4::ThreadId old = info(high).thread;
    check(running(low).obey("leave").has_value());
    kill_now(high);
    check(info(high).restarting && info(high).thread == old);
    kill_now(high);
    const l4::ThreadId heir = task::connect(0).value().location.thread;
    check(heir != old && task::slot_of(heir.raw) == task::slot_of(old.raw));
    check(running(high).lives() == 2U && counts_are(0, 0));
    check(fails(task::kill(task::id_of(old.raw)), protocol::Error::no_such_task));
}

// With two callers, the queue of "low" is never empty.
void check_restart_above_a_busy_server() {
    static std::atomic<bool> done;
    const auto keep_busy = [](void* /*argument*/) {
        for (const protocol::Recorded::Client server = running(low); !done;) {
            check(server.obey("nap").has_value());
        }
    };
    const auto first = task::Thread::start(keep_busy, nullptr);
    const auto second = task::Thread::start(keep_busy, nullptr);
    task::sleep(20'000'000);
    kill_now(high);
    check(running(high).lives() == 3U);
    done = true;
}

void check_only_a_loss_spreads() {
    kill_now(low);
    check(running(low).lives() == 2U && running(high).lives() == 3U && counts_are(0, 0));
    check(!running(high).obey("below crash"));
    check(running(low).lives() == 3U && running(high).lives() == 3U && counts_are(0, 1));
    check(running(low).obey("dirty").has_value());
    kill_now(low);
    check(running(low).lives() == 4U && running(high).lives() == 4U && counts_are(1, 1));
    check(info(low).losses == 1 && info(low).restarts == 3 && info(high).losses == 0);
}

void check_kills_during_a_restart() {
    check(running(low).obey("slow") && running(high).obey("slow"));
    const auto free_bytes = [] { return task::memory_usage().value().free; };
    const std::uint64_t before = free_bytes();
    for (unsigned round = 0; round < 16; ++round) {
        kill_now(round % 3 == 0 ? low : high);
        task::sleep(std::int64_t{round} * 3'000'000);
    }
    check(running(low).lives() && running(high).lives() && counts_are(1, 1));
    check(free_bytes() == before);
}

// "high" waits for "low" all the while, and has no more patience.
void check_hangs() {
    const std::uint64_t restarts = info(high).restarts;
    check(!running(high).obey("below hang"));
    check(running(low).lives() && info(high).restarts == restarts && counts_are(1, 2));
    check(!running(high).obey("spin"));
    check(running(high).lives() && counts_are(1, 3));
}

void check_giving_up() {
    for (int crashes = 1; crashes < 5; ++crashes) {
        check(task::locate(0) && !running(high).obey("crash"));
    }
    check(fails(task::connect(0), protocol::Error::input_output));
    check(!info(high).running && !info(high).restarting && info(low).running);
}

} // namespace

void check_restarts() {
    check_revoked_first();
    check_restart_above_a_busy_server();
    check_only_a_loss_spreads();
    check_kills_during_a_restart();
    check_hangs();
    check_giving_up();
}

void steer(Arguments steps) {
    for (std::size_t i = 0; i + 1 < steps.size(); i += 2) {
        const std::string_view order = steps[i];
        const std::size_t server = std::string_view{steps[i + 1]} == "low" ? low : high;
        if (order == "kill") {
            kill_now(server);
        } else { // The server may never finish it.
            const auto patience = l4::Timeouts::make(l4::Time::never(), l4::Time::period(20'000));
            std::ignore = protocol::Recorded::Client{info(server).thread, patience}.obey(order);
        }
    }
}

} // namespace test
