// Time of day is the kernel's clock, plus an offset that the root task keeps up to date.
#include <l4/syscalls.h>
#include <sys/time.h>
#include <sys/times.h>
#include <task/task.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <ctime>

#include "libl4/task/runtime.h"

namespace {

constexpr std::int64_t microsecond = 1000;
constexpr std::int64_t second = 1'000'000'000;

std::int64_t since_boot() {
    return static_cast<std::int64_t>(l4::system_clock()) * microsecond;
}

int fail(int error) {
    errno = error;
    return -1;
}

} // namespace

std::int64_t task::now() {
    return runtime::startup().time_at_clock_zero + since_boot();
}

// A kernel's timer ticks apart from its clock, so one wait can end early.
void task::sleep(std::int64_t nanoseconds) {
    const std::int64_t start = since_boot();
    for (std::int64_t left = nanoseconds; left > 0; left = nanoseconds - (since_boot() - start)) {
        l4::sleep(
            l4::Time::period(l4::Word((std::min(left, 3600 * second) - 1) / microsecond + 1)));
    }
}

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the C library's names
extern "C" {

int _gettimeofday(timeval* time, void* /*zone*/) {
    if (time != nullptr) {
        const std::int64_t now = task::now();
        *time = {now / second, now % second / microsecond};
    }
    return 0;
}

int clock_gettime(clockid_t clock, timespec* time) {
    if (clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC) {
        return fail(EINVAL);
    }
    const std::int64_t now = clock == CLOCK_REALTIME ? task::now() : since_boot();
    *time = {now / second, now % second};
    return 0;
}

// The kernel doesn't account time to tasks, so all time since boot counts as the caller's.
clock_t _times(tms* times) {
    const auto ticks = static_cast<clock_t>(since_boot() / (second / CLOCKS_PER_SEC));
    if (times != nullptr) {
        *times = {ticks, 0, 0, 0};
    }
    return ticks;
}

int nanosleep(const timespec* period, timespec* /*left*/) {
    if (period->tv_sec < 0 || period->tv_nsec < 0 || period->tv_nsec >= second) {
        return fail(EINVAL);
    }
    task::sleep(std::min(period->tv_sec, INT64_MAX / second - 1) * second + period->tv_nsec);
    return 0;
}

int usleep(useconds_t microseconds) {
    task::sleep(static_cast<std::int64_t>(microseconds) * microsecond);
    return 0;
}

unsigned sleep(unsigned seconds) {
    task::sleep(seconds * second);
    return 0;
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
