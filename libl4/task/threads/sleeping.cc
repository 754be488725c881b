// A thread sleeps in an IPC, and is woken by aborting that. No message is sent, so the same serves
// for a call to a server, and nothing else that is sent to the thread can be mistaken for it.
//
// An abort must hit that IPC and no later one. So the waker first claims the sleeper, by replacing
// the address in `asleep_on`. A claimed sleeper makes no other IPC until the waker has set `woken`.
#include <l4/syscalls.h>

#include <algorithm>

#include "libl4/task/threads/state.h"

namespace task::runtime {

constinit std::array<ThreadState, max_threads> thread_states{};
Wait (*run_handlers)() = nullptr;
void (*end_cancelled)() = nullptr;

namespace {

constexpr std::int64_t microsecond = 1000;

std::atomic<std::uint64_t> tickets;

// No address is this small.
l4::Word mark_of(unsigned index) {
    return index + 1;
}

bool is_address(l4::Word word) {
    return word > mark_of(max_threads);
}

// A page fault is an IPC too, and mustn't be the one that is aborted.
[[gnu::noinline]] void touch_stack() {
    std::array<volatile char, 2048> below;
    below[0] = 0;
}

bool is_due(const ThreadState& self) {
    return self.is_alerted || must_end(self);
}

// `sleep` is skipped if it would be in vain; too_late then means that nobody cut it short.
template <typename Sleep>
Woken sleep_as(l4::Word address, Alert alert, Sleep sleep) {
    ThreadState& self = own_state();
    touch_stack();
    self.woken = Woken::no;
    self.ticket = tickets++;
    self.is_interruptible = alert == Alert::yes;
    self.asleep_on = address;
    const bool is_skipped = alert == Alert::yes && is_due(self);
    if (!is_skipped) {
        sleep();
    }
    if (const l4::Word found = self.asleep_on.exchange(0); found != address) {
        while (self.woken == Woken::no) {
            l4::thread_switch(id_of(thread_states[found - mark_of(0)]));
        }
    }
    return is_skipped && self.woken != Woken::by_word ? Woken::to_be_alert : self.woken.load();
}

bool end_sleep(ThreadState& thread, l4::Word address, Woken reason) {
    const Hold hold;
    const l4::Word mark = mark_of(own_index());
    if (!thread.asleep_on.compare_exchange_strong(address, mark)) {
        return false;
    }
    const l4::ThreadId id = id_of(thread);
    bool is_aborted = false;
    while (!is_aborted && thread.asleep_on == mark) {
        const auto found = l4::exchange_registers(id, {.control = l4::exchange::abort_ipc});
        is_aborted = (found.old.control & l4::exchange::abort_ipc) != 0;
        if (!is_aborted) {
            l4::thread_switch(id);
        }
    }
    thread.woken = is_aborted || reason == Woken::by_word ? reason : Woken::too_late;
    return true;
}

// A period is rounded up by as much as 1/512, so a long one is cut, and the rest follows.
l4::Time period_of(std::int64_t nanoseconds) {
    constexpr std::int64_t hour = 3'600'000'000;
    const std::int64_t microseconds = std::min((nanoseconds - 1) / microsecond + 1, hour);
    return l4::Time::period(
        l4::Word(microseconds - (microseconds > 10'000 ? microseconds / 256 : 0)));
}

} // namespace

std::int64_t monotonic_now() {
    return static_cast<std::int64_t>(l4::system_clock()) * microsecond;
}

std::int64_t deadline_in(std::int64_t nanoseconds) {
    const std::int64_t now = monotonic_now();
    return now + std::min(nanoseconds, never - now);
}

bool sleep_on(const unsigned& word, unsigned value, std::int64_t deadline, Alert alert,
              Woken* woken) {
    const std::int64_t left = deadline == never ? never : deadline - monotonic_now();
    if (left <= 0) {
        return false;
    }
    const Hold hold;
    const Woken how = sleep_as(reinterpret_cast<l4::Word>(&word), alert, [&] {
        if (__atomic_load_n(&word, __ATOMIC_SEQ_CST) == value) {
            l4::sleep(left == never ? l4::Time::never() : period_of(left));
        }
    });
    if (woken != nullptr) {
        *woken = how;
    }
    return true;
}

ThreadState* wake(const unsigned& word) {
    const auto address = reinterpret_cast<l4::Word>(&word);
    for (;;) {
        ThreadState* first = nullptr;
        for (ThreadState& thread : thread_states) {
            if (thread.asleep_on == address &&
                (first == nullptr || thread.ticket < first->ticket)) {
                first = &thread;
            }
        }
        if (first == nullptr || end_sleep(*first, address, Woken::by_word)) {
            return first;
        }
    }
}

void wake_all(const unsigned& word) {
    const auto address = reinterpret_cast<l4::Word>(&word);
    for (ThreadState& thread : thread_states) {
        if (thread.asleep_on == address) {
            end_sleep(thread, address, Woken::by_word);
        }
    }
}

void rouse(ThreadState& thread) {
    for (l4::Word address = thread.asleep_on; is_address(address) && thread.is_interruptible;
         address = thread.asleep_on) {
        if (end_sleep(thread, address, Woken::to_be_alert)) {
            return;
        }
    }
}

Wait attend_to_signals() {
    ThreadState& self = own_state();
    if (!self.is_alerted) {
        return Wait::over;
    }
    // A handler may leave by longjmp, and the holds then go with the frames that had them.
    const unsigned holds = self.holds;
    self.holds = 0;
    const Wait result = run_handlers();
    self.holds = holds;
    return result;
}

Wait attend() {
    if (must_end(own_state())) {
        end_cancelled();
    }
    return attend_to_signals();
}

} // namespace task::runtime

namespace task {

Wait wait_for(std::int64_t nanoseconds) {
    using namespace runtime;
    const Unguarded unguarded;
    const unsigned unchanging = 0;
    const std::int64_t deadline = deadline_in(nanoseconds);
    Wait result = Wait::over;
    do {
        result = attend();
    } while (result == Wait::over && sleep_on(unchanging, 0, deadline, Alert::yes));
    return result;
}

Wait wait_in(void (*call)(void*), void* argument) {
    using namespace runtime;
    const Unguarded unguarded;
    const auto address = reinterpret_cast<l4::Word>(&unguarded);
    while (sleep_as(address, Alert::yes, [&] { call(argument); }) == Woken::to_be_alert) {
        if (const Wait result = attend(); result != Wait::over) {
            return result;
        }
    }
    return Wait::over;
}

} // namespace task
