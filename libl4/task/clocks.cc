// POSIX's clocks and sleeps.
#include <l4/processor_time.h>
#include <sys/resource.h>
#include <sys/times.h>
#include <task/family.h>
#include <task/task.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>
#include <expected>

#include "libl4/task/runtime.h"
#include "libl4/task/threads/posix_thread.h"

using namespace task;
using namespace task::runtime;

namespace {

constexpr std::int64_t microsecond = 1000;
constexpr std::int64_t second = 1'000'000'000;
static_assert(CLOCKS_PER_SEC * microsecond == second);

// Linux's variants, which <time.h> names only for _GNU_SOURCE.
constexpr clockid_t coarse_real_time = 0;
constexpr clockid_t raw_monotonic = 5;
constexpr clockid_t boot_time = 7;

constexpr clockid_t first_thread_clock = 64; // then one for each index

// Nanoseconds, or an error number.
std::expected<std::int64_t, int> read_clock(clockid_t clock) {
    if (clock == CLOCK_REALTIME || clock == coarse_real_time) {
        return now();
    }
    if (clock == CLOCK_MONOTONIC || (clock >= raw_monotonic && clock <= boot_time)) {
        return monotonic_now();
    }
    const bool is_own = clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID;
    if (!is_own && clock - first_thread_clock >= max_threads) {
        return std::unexpected(EINVAL);
    }
    const auto time = l4::processor_time(is_own ? l4::myself()
                                                : id_of(thread_states[clock - first_thread_clock]));
    if (!time) {
        return std::unexpected(ENOTSUP);
    }
    return std::int64_t(clock == CLOCK_PROCESS_CPUTIME_ID ? time->space : time->thread) *
           microsecond;
}

timespec timespec_of(std::int64_t nanoseconds) {
    return {nanoseconds / second, nanoseconds % second};
}

} // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the C library's names
extern "C" {

int clock_gettime(clockid_t clock, timespec* time) {
    const auto read = read_clock(clock);
    return read ? (*time = timespec_of(*read), 0) : fail(read.error());
}

int clock_getres(clockid_t clock, timespec* resolution) {
    const auto read = read_clock(clock);
    if (read && resolution != nullptr) {
        *resolution = timespec_of(microsecond);
    }
    return read ? 0 : fail(read.error());
}

int timespec_get(timespec* time, int base) {
    return base == TIME_UTC ? (*time = timespec_of(now()), base) : 0;
}

int clock_getcpuclockid(pid_t process, clockid_t* clock) {
    *clock = CLOCK_PROCESS_CPUTIME_ID;
    return process == 0 || process == family::process_of(self()) ? 0 : EPERM;
}

int pthread_getcpuclockid(pthread_t id, clockid_t* clock) {
    const ThreadState* thread = thread_at(id).state;
    if (thread == nullptr) {
        return ESRCH;
    }
    *clock = first_thread_clock + clockid_t(thread - thread_states.data());
    return 0;
}

// In place of newlib's, which adds the children's time.
clock_t clock() {
    const auto used = read_clock(CLOCK_PROCESS_CPUTIME_ID);
    return static_cast<clock_t>(used ? *used / microsecond : fail(used.error()));
}

clock_t _times(tms* times) {
    if (times != nullptr) {
        *times = {.tms_utime = clock(), .tms_cutime = family::mailbox().childrens_time};
        if (times->tms_utime == static_cast<clock_t>(-1)) {
            return times->tms_utime;
        }
    }
    return static_cast<clock_t>(monotonic_now() / microsecond);
}

int getrusage(int who, rusage* usage) {
    if (who != RUSAGE_SELF && who != RUSAGE_THREAD && who != RUSAGE_CHILDREN) {
        return fail(EINVAL);
    }
    const auto own =
        read_clock(who == RUSAGE_THREAD ? CLOCK_THREAD_CPUTIME_ID : CLOCK_PROCESS_CPUTIME_ID);
    if (!own) {
        return fail(own.error());
    }
    const timespec used = timespec_of(
        who == RUSAGE_CHILDREN ? std::int64_t(family::mailbox().childrens_time) * microsecond
                               : *own);
    *usage = {.ru_utime = {used.tv_sec, used.tv_nsec / microsecond}};
    return 0;
}

int clock_nanosleep(clockid_t clock, int flags, const timespec* time, timespec* left) {
    const bool is_absolute = (flags & TIMER_ABSTIME) != 0;
    const auto point = deadline_at(clock, *time);
    if (!point || time->tv_sec < 0) {
        return clock == CLOCK_PROCESS_CPUTIME_ID ? ENOTSUP : EINVAL;
    }
    const std::int64_t deadline =
        is_absolute ? *point : deadline_in(nanoseconds_in(*time).value_or(0));
    if (wait_for(deadline - monotonic_now()) == Wait::over) {
        return 0;
    }
    if (left != nullptr && !is_absolute) {
        *left = timespec_of(std::max<std::int64_t>(deadline - monotonic_now(), 0));
    }
    return EINTR;
}

int nanosleep(const timespec* period, timespec* left) {
    const int error = clock_nanosleep(CLOCK_MONOTONIC, 0, period, left);
    return error == 0 ? 0 : fail(error);
}

int usleep(useconds_t microseconds) {
    const timespec period = timespec_of(static_cast<std::int64_t>(microseconds) * microsecond);
    return nanosleep(&period, nullptr);
}

unsigned sleep(unsigned seconds) {
    timespec left{seconds, 0};
    return nanosleep(&left, &left) == 0 ? 0 : static_cast<unsigned>(left.tv_sec);
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
