// What the runtime knows of each thread, and how one thread sleeps until another wakes it.
#pragma once

#include <l4/utcb.h>
#include <sys/lock.h>
#include <task/guard.h>
#include <task/id.h>
#include <task/pager.h>
#include <task/startup.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <ctime>
#include <optional>

#include "libl4/task/lock.h"

namespace task::runtime {

enum class Woken : std::uint8_t {
    no,          // the word had changed already, or the sleep ended by itself
    overdue,     // the deadline had passed beforehand
    by_word,     // by wake()
    too_late,    // by rouse(), but its IPC had ended
    to_be_alert, // by rouse()
};

// What else ends a sleep. The sleeper then calls attend_to_signals() or attend().
enum class Alert : std::uint8_t { no, for_signals, for_all };

inline constexpr std::size_t stack_step = 16 * layout::kib; // by which a stack gets memory

struct PosixThread;

struct ThreadState {
    // The address that it sleeps on, or 0. Whoever wakes it first puts their own mark here.
    std::atomic<l4::Word> asleep_on;
    std::uint64_t ticket; // the lowest is woken first
    std::atomic<Woken> woken;
    std::atomic<Alert> alert;

    // While it has holds, its signal handlers must wait.
    volatile unsigned holds;
    std::atomic<bool> is_alerted; // there may be a signal for it
    std::atomic<bool> is_cancelled;
    std::atomic<bool> defers_cancellation;
    bool is_exiting;
    _LOCK_T* stream; // of the stdio call that it is in

    // Under threads_lock. A set has bit N for signal N.
    bool takes_signals; // those for the program as a whole
    std::uint64_t blocked;
    std::uint64_t pending;
    std::uint64_t awaited; // by sigwait
    unsigned handled;      // counts the handlers that it has run
    unsigned interrupted;  // and those without SA_RESTART

    std::atomic<bool> is_diverted;
    std::atomic<l4::Word> diverted_from;

    Range unused_stack; // where the local pager puts memory at a touch
    PosixThread* posix;
};

extern std::array<ThreadState, max_threads> thread_states;
inline Lock threads_lock;

inline unsigned own_index() {
    return thread_index(l4::myself().raw);
}

inline ThreadState& own_state() {
    return thread_states[own_index()];
}

inline l4::ThreadId id_of(const ThreadState& thread) {
    return {thread_of(task::id_of(l4::myself().raw), unsigned(&thread - thread_states.data()))};
}

// Before a second thread or a signal handler can run: makes the locks real.
void share_library();

// Set by whoever can make is_alerted and is_cancelled true.
extern Wait (*run_handlers)();
extern void (*end_cancelled)();

// Puts signal handlers off.
class Hold {
public:
    Hold() { take(own_state()); }
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold() { drop(own_state()); }

    static void take(ThreadState& self) {
        self.holds = self.holds + 1;
        std::atomic_signal_fence(std::memory_order_seq_cst);
    }
    static void drop(ThreadState& self) {
        std::atomic_signal_fence(std::memory_order_seq_cst);
        self.holds = self.holds - 1;
        if (self.holds == 0 && self.is_alerted) [[unlikely]] {
            run_handlers();
        }
    }
};

// Times are nanoseconds of the monotonic clock.
inline constexpr std::int64_t never = INT64_MAX;
std::int64_t monotonic_now();
std::int64_t deadline_in(std::int64_t nanoseconds);

// Empty if the time is malformed, or of another clock than the real-time and the monotonic one.
std::optional<std::int64_t> nanoseconds_in(const timespec& period);
std::optional<std::int64_t> deadline_at(clockid_t clock, const timespec& time);

// Sleeps while `word` is `value`, until wake() or the deadline, and may end early.
Woken sleep_on(const unsigned& word, unsigned value, std::int64_t deadline = never,
               Alert alert = Alert::no);

// Likewise, and runs handlers. False if the deadline has passed.
bool doze_on(const unsigned& word, unsigned value, std::int64_t deadline = never);

// As wait_in(), but it runs no handler. False if the call was aborted or skipped.
bool call_unless_alerted(void (*call)(void*), void* argument);

// Gives the latch back once no wake() can be missed. Never reads `word`, which may soon be gone.
Woken sleep_unlatched(const unsigned& word, unsigned& latch, std::int64_t deadline);

// These give a thread that they woke, or null. wake() takes the one that has slept longest. Neither
// reads `word`.
ThreadState* wake(const unsigned& word);
ThreadState* wake_all(const unsigned& word);

// Lets that thread run, though perhaps others first.
void switch_to(l4::ThreadId thread);

// There is one processor. If a thread that waited for a lock didn't get it at once, one that takes
// the lock again and again would nearly always have it when the other's turn came.
void make_way_for(const ThreadState* woken);

// Ends the sleep or the wait of `thread`, if it is alert.
void rouse(ThreadState& thread);

inline bool must_end(const ThreadState& self) {
    return self.is_cancelled && !self.defers_cancellation;
}

// Runs the handlers that are due, whatever holds the thread has.
Wait attend_to_signals();

// Likewise, but first ends a cancelled thread.
Wait attend();

// For the local pager: grows a thread's stack, or asks a PagedRegion.
std::optional<PagedRegion::Answer> answer_in_arena(l4::ThreadId faulter, l4::Word address,
                                                   l4::Word access);

// For a thread that is ending in a wait: gives up the stream that it was using, and its holds.
void abandon_locks();

// Lets go of the library's lock, however many Guards hold it.
class Unguarded {
public:
    Unguarded();
    Unguarded(const Unguarded&) = delete;
    Unguarded& operator=(const Unguarded&) = delete;
    ~Unguarded();

private:
    Hold hold_;
    unsigned depth_ = 0;
};

// A lock in one word.
namespace latch {

enum : std::uint8_t { open, taken, wanted };

inline bool try_take(unsigned& word) {
    unsigned expected = open;
    return std::atomic_ref(word).compare_exchange_strong(expected, taken);
}

// False if the deadline has passed.
bool wait_and_take(unsigned& word, std::int64_t deadline = never, bool runs_handlers = false);

inline void take(unsigned& word) {
    if (!try_take(word)) [[unlikely]] {
        wait_and_take(word);
    }
}

inline void give_back(unsigned& word) {
    if (std::atomic_ref(word).exchange(open) == wanted) [[unlikely]] {
        make_way_for(wake(word));
    }
}

} // namespace latch

} // namespace task::runtime
