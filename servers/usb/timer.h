// Sends the serving thread a Server.wake when a time has come, and in any case four times a second.
//
// A time-out on that thread's own receive would take every call off the kernel's fast path, and on
// Pistachio it can fire in the middle of a message.
#pragma once

#include <l4/ipc.h>
#include <protocol/server.h>
#include <task/task.h>
#include <task/thread.h>

#include <algorithm>
#include <atomic>

#include "libfs/driver/world.h"

namespace usb {

class Timer {
public:
    void start() {
        auto thread = task::Thread::start([](void* self) { static_cast<Timer*>(self)->run(); },
                                          this, 16 << 10)
                          .value();
        thread_ = thread.id();
        thread.detach();
    }

    // If the thread is just about to wait, it misses this, and is late by one period at most.
    void set(driver::Microseconds due) {
        due_ = due;
        if (due < waits_until_) {
            l4::ipc(thread_, l4::ThreadId::nil(), l4::Timeouts::zero(), l4::Registers{});
        }
    }

private:
    static constexpr driver::Microseconds period = 250 * driver::millisecond;

    [[noreturn]] void run() {
        for (;;) {
            const driver::Microseconds now = driver::world::now();
            waits_until_ = std::clamp(due_.load(), now, now + period);
            const auto limit = l4::Time::period(waits_until_ - now);
            const bool is_due = l4::receive(task::main_thread(), limit).failed();
            waits_until_ = 0;
            if (is_due) {
                due_ = driver::world::never;
                static_cast<void>(protocol::Server::Client{task::main_thread()}.wake());
            }
        }
    }

    l4::ThreadId thread_ = l4::ThreadId::nil();
    std::atomic<driver::Microseconds> due_ = 0;
    std::atomic<driver::Microseconds> waits_until_ = 0; // 0 while it doesn't
};

} // namespace usb
