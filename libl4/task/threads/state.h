// What the runtime knows of each thread, and how one thread sleeps until another wakes it.
#pragma once

#include <l4/utcb.h>
#include <sys/lock.h>
#include <task/guard.h>
#include <task/id.h>

#include <array>
#include <atomic>
#include <cstdint>

namespace task::runtime {

enum class Woken : std::uint8_t {
    no,          // the word had changed already, or the time is up
    by_word,     // by wake()
    too_late,    // by rouse(), but its IPC had ended
    to_be_alert, // by rouse()
};

struct ThreadState {
    // The address that it sleeps on, or 0. Whoever wakes it first puts their own mark here.
    std::atomic<l4::Word> asleep_on;
    std::uint64_t ticket; // the lowest is woken first
    std::atomic<Woken> woken;
    std::atomic<bool> is_interruptible;

    // While it has holds, its signal handlers must wait.
    volatile unsigned holds;
    std::atomic<bool> is_alerted; // there may be a signal for it
    std::atomic<bool> is_cancelled;
    std::atomic<bool> defers_cancellation;
    bool is_exiting;
    _LOCK_T* stream; // of the stdio call that it is in
};

extern std::array<ThreadState, max_threads> thread_states;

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

enum class Alert : bool { no, yes };

// Sleeps while `word` is `value`, until wake() or the deadline, and may end early. False if the
// deadline has passed. With Alert::yes, a signal or a cancellation also ends it, and the caller
// then calls attend().
bool sleep_on(const unsigned& word, unsigned value, std::int64_t deadline = never,
              Alert alert = Alert::no, Woken* woken = nullptr);

// Wakes the thread that has slept longest on `word`, and gives it, or null. `word` isn't read.
ThreadState* wake(const unsigned& word);
void wake_all(const unsigned& word);

// Ends the sleep or the wait of `thread`, if it is alert.
void rouse(ThreadState& thread);

inline bool must_end(const ThreadState& self) {
    return self.is_cancelled && !self.defers_cancellation;
}

// Runs the handlers that are due, whatever holds the thread has.
Wait attend_to_signals();

// Likewise, but first ends a cancelled thread.
Wait attend();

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
bool wait_and_take(unsigned& word, std::int64_t deadline = never);
void pass_on(const unsigned& word);

inline void take(unsigned& word) {
    if (!try_take(word)) [[unlikely]] {
        wait_and_take(word);
    }
}

inline void give_back(unsigned& word) {
    if (std::atomic_ref(word).exchange(open) == wanted) [[unlikely]] {
        pass_on(word);
    }
}

} // namespace latch

} // namespace task::runtime
