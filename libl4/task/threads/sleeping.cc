// A thread sleeps in an IPC, and is woken by aborting that. No message is sent, so the same serves
// for a call to a server, and nothing else that is sent to the thread can be mistaken for it.
//
// An abort must hit that IPC and no later one. So the waker first claims the sleeper, by replacing
// the address in `asleep_on`. A claimed sleeper makes no other IPC until the waker has set `woken`.
#include <l4/syscalls.h>
#include <task/task.h>

#include <algorithm>
#include <bit>

#include "libl4/task/threads/state.h"

namespace task::runtime {

constinit std::array<ThreadState, max_threads> thread_states{};
Wait (*run_handlers)() = nullptr;
void (*end_cancelled)() = nullptr;

namespace {

constexpr std::int64_t microsecond = 1000;

std::atomic<std::uint64_t> tickets;
std::atomic<std::uint64_t> sleepers; // a bit for each thread that may be asleep

// No address is this small.
l4::Word mark_of(unsigned index) {
    return index + 1;
}

bool is_address(l4::Word word) {
    return word > mark_of(max_threads);
}

// A page fault is an IPC too, and mustn't be the one that is aborted. Nor may a waker need the
// pager, which may be the sleeper.
[[gnu::noinline]] void touch_stack() {
    std::array<volatile char, 2048> below;
    below[0] = 0;
}

bool is_due(const ThreadState& self, Alert alert) {
    return (alert != Alert::no && self.is_alerted) || (alert == Alert::for_all && must_end(self));
}

// `needs_sleep` is asked once a waker can find the thread. It may make no IPC.
Woken sleep_as(const void* place, Alert alert, auto needs_sleep, auto sleep) {
    const auto address = reinterpret_cast<l4::Word>(place);
    const std::uint64_t bit = std::uint64_t{1} << own_index();
    ThreadState& self = own_state();
    touch_stack();
    self.woken = Woken::no;
    self.ticket = tickets++;
    self.alert = alert;
    sleepers |= bit;
    self.asleep_on = address;
    const bool is_needed = needs_sleep();
    const bool is_skipped = is_needed && (is_due(self, alert) || self.asleep_on != address);
    if (is_needed && !is_skipped) {
        sleep();
    }
    if (const l4::Word found = self.asleep_on.exchange(0); found != address) {
        while (self.woken == Woken::no) {
            switch_to(id_of(thread_states[found - mark_of(0)]));
        }
    }
    sleepers &= ~bit;
    return is_skipped && self.woken != Woken::by_word ? Woken::to_be_alert : self.woken.load();
}

bool end_sleep(ThreadState& thread, l4::Word address, Woken reason) {
    const Hold hold;
    touch_stack();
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
            switch_to(id);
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

Woken sleep_until(const unsigned& word, std::int64_t deadline, Alert alert, auto needs_sleep) {
    const Hold hold;
    const auto time_left = [=] { return deadline == never ? never : deadline - monotonic_now(); };
    std::int64_t left = time_left();
    if (left <= 0) {
        needs_sleep();
        return Woken::overdue;
    }
    return sleep_as(&word, alert, needs_sleep, [&] {
        do {
            l4::sleep(left == never ? l4::Time::never() : period_of(left));
        } while (own_state().asleep_on == reinterpret_cast<l4::Word>(&word) &&
                 (left = time_left()) > 0);
    });
}

void for_each_sleeper(l4::Word address, auto visit) {
    for (std::uint64_t rest = sleepers; rest != 0; rest &= rest - 1) {
        ThreadState& thread = thread_states[std::size_t(std::countr_zero(rest))];
        if (thread.asleep_on == address) {
            visit(thread);
        }
    }
}

} // namespace

// Pistachio may never run again a thread that names the one to go on with.
void switch_to(l4::ThreadId thread) {
    constexpr l4::Word pistachio = 4;
    const bool may_name = l4::bit_field(l4::kip().kernel().id, 24, 8) != pistachio;
    l4::thread_switch(may_name ? thread : l4::ThreadId::nil());
}

std::int64_t monotonic_now() {
    return static_cast<std::int64_t>(l4::system_clock()) * microsecond;
}

std::int64_t deadline_in(std::int64_t nanoseconds) {
    const std::int64_t now = monotonic_now();
    return now + std::min(nanoseconds, never - now);
}

std::optional<std::int64_t> nanoseconds_in(const timespec& period) {
    constexpr std::int64_t second = 1'000'000'000;
    if (period.tv_nsec < 0 || period.tv_nsec >= second) {
        return std::nullopt;
    }
    return std::clamp<std::int64_t>(period.tv_sec, -1, never / second - 1) * second +
           period.tv_nsec;
}

std::optional<std::int64_t> deadline_at(clockid_t clock, const timespec& time) {
    const auto at = nanoseconds_in(time);
    if (!at || (clock != CLOCK_MONOTONIC && clock != CLOCK_REALTIME)) {
        return std::nullopt;
    }
    return clock == CLOCK_MONOTONIC ? *at : deadline_in(*at - now());
}

Woken sleep_on(const unsigned& word, unsigned value, std::int64_t deadline, Alert alert) {
    return sleep_until(word, deadline, alert,
                       [&] { return __atomic_load_n(&word, __ATOMIC_SEQ_CST) == value; });
}

bool doze_on(const unsigned& word, unsigned value, std::int64_t deadline) {
    const Woken woken = sleep_on(word, value, deadline, Alert::for_signals);
    attend_to_signals();
    return woken != Woken::overdue;
}

bool call_unless_alerted(void (*call)(void*), void* argument) {
    const auto always = [] { return true; };
    return sleep_as(&always, Alert::for_all, always, [&] { call(argument); }) != Woken::to_be_alert;
}

Woken sleep_unlatched(const unsigned& word, unsigned& latch, std::int64_t deadline) {
    return sleep_until(word, deadline, Alert::for_all, [&] {
        latch::give_back(latch);
        return true;
    });
}

ThreadState* wake(const unsigned& word) {
    const auto address = reinterpret_cast<l4::Word>(&word);
    for (;;) {
        ThreadState* first = nullptr;
        for_each_sleeper(address, [&](ThreadState& thread) {
            first = first == nullptr || thread.ticket < first->ticket ? &thread : first;
        });
        if (first == nullptr || end_sleep(*first, address, Woken::by_word)) {
            return first;
        }
    }
}

ThreadState* wake_all(const unsigned& word) {
    const auto address = reinterpret_cast<l4::Word>(&word);
    const Hold hold;
    ThreadState* woken = nullptr;
    for_each_sleeper(address, [&](ThreadState& thread) {
        woken = end_sleep(thread, address, Woken::by_word) ? &thread : woken;
    });
    return woken;
}

void make_way_for(const ThreadState* woken) {
    if (woken != nullptr) {
        switch_to(id_of(*woken));
    }
}

void rouse(ThreadState& thread) {
    for (l4::Word address = thread.asleep_on; is_address(address) && thread.alert != Alert::no;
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
    } while (result == Wait::over &&
             sleep_on(unchanging, 0, deadline, Alert::for_all) != Woken::overdue);
    return result;
}

Wait wait_in(void (*call)(void*), void* argument) {
    using namespace runtime;
    const Unguarded unguarded;
    while (!call_unless_alerted(call, argument)) {
        if (const Wait result = attend(); result != Wait::over) {
            return result;
        }
    }
    return Wait::over;
}

void cancellation_point() {
    using namespace runtime;
    if (const ThreadState& self = own_state(); must_end(self) && self.holds == 0) {
        end_cancelled();
    }
}

} // namespace task
