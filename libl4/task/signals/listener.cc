// A thread that passes on the signals that the root task has put in the mailbox, and those of the
// timer. A program has it from its first handler, timer or sigwait.
#include <sys/time.h>
#include <task/task.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "libl4/task/runtime.h"
#include "libl4/task/signals/signals.h"

namespace task::runtime::signals {
namespace {

constexpr std::int64_t microsecond = 1000;
constexpr std::int64_t second = 1'000'000'000;

struct Timer {
    std::int64_t deadline = never;
    std::int64_t interval = 0;
};

Timer timer;
bool is_started = false;
ThreadState* listener = nullptr; // once it runs
alignas(16) std::array<std::byte, 16 * layout::kib> listener_stack;

// Gives the microseconds until it is next due, cut short so that rounding doesn't make it late.
std::optional<std::uint64_t> keep_timer() {
    const std::int64_t now = monotonic_now();
    if (now >= timer.deadline) {
        post_to_program(SIGALRM, 0);
        timer.deadline =
            timer.interval == 0
                ? never
                : deadline_in(timer.interval - (now - timer.deadline) % timer.interval);
    }
    const std::int64_t left = std::min(timer.deadline - now, 3600 * second) / microsecond;
    return timer.deadline != never ? std::optional(left - left / 256 + 1) : std::nullopt;
}

[[noreturn]] void listen(void* /*argument*/) {
    adopt_thread();
    Hold::take(own_state()); // for good: an alert only means that the timer has changed
    for (;;) {
        const std::uint64_t seen = family::bell();
        std::optional<std::uint64_t> pause;
        {
            const Locked locked{threads_lock};
            listener = &own_state();
            listener->is_alerted = false;
            follow_masks();
            pause = keep_timer();
        }
        auto await = [&] { family::await_bell(seen, pause); };
        call_unless_alerted([](void* own) { (*static_cast<decltype(await)*>(own))(); }, &await);
    }
}

timeval timeval_of(std::int64_t nanoseconds) {
    return {nanoseconds / second, nanoseconds % second / microsecond};
}

std::optional<std::int64_t> length_of(timeval time) {
    const bool is_valid =
        time.tv_sec >= 0 && time.tv_usec >= 0 && time.tv_usec < second / microsecond;
    return is_valid ? nanoseconds_in({time.tv_sec, time.tv_usec * microsecond}) : std::nullopt;
}

} // namespace

bool start_listener() {
    if (!is_started) {
        is_started = start_thread(listen, nullptr, listener_stack).has_value();
    }
    return is_started;
}

} // namespace task::runtime::signals

using namespace task::runtime;
using namespace task::runtime::signals;

extern "C" {

int getitimer(int which, itimerval* value) {
    if (which != ITIMER_REAL) {
        return fail(which == ITIMER_VIRTUAL || which == ITIMER_PROF ? ENOTSUP : EINVAL);
    }
    const Locked locked{threads_lock};
    const std::int64_t left = std::max(timer.deadline - monotonic_now(), microsecond);
    *value = {timeval_of(timer.interval), timeval_of(timer.deadline == never ? 0 : left)};
    return 0;
}

int setitimer(int which, const itimerval* value, itimerval* old) {
    const auto first = length_of(value->it_value);
    const auto interval = length_of(value->it_interval);
    if (!first || !interval) {
        return fail(EINVAL);
    }
    if (*first != 0) {
        share_library();
    }
    const Locked locked{threads_lock};
    itimerval unwanted{};
    if (getitimer(which, old != nullptr ? old : &unwanted) != 0) {
        return -1;
    }
    if (*first != 0 && !start_listener()) {
        return fail(EAGAIN);
    }
    timer = *first != 0 ? Timer{deadline_in(*first), *interval} : Timer{};
    if (listener != nullptr) {
        listener->is_alerted = true;
        rouse(*listener);
    }
    return 0;
}

// It has no way to fail, and must not seem to succeed.
unsigned alarm(unsigned seconds) {
    const itimerval value{.it_value = {seconds, 0}};
    itimerval old{};
    if (setitimer(ITIMER_REAL, &value, &old) != 0) {
        task::report("alarm: the program has no thread left for its timer");
        std::abort();
    }
    const bool rounds_up = old.it_value.tv_usec >= (old.it_value.tv_sec == 0 ? 1 : 500'000);
    return static_cast<unsigned>(old.it_value.tv_sec) + (rounds_up ? 1 : 0);
}
}
