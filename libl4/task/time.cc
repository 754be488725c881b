// Time of day is the kernel's clock, plus an offset that the root task keeps up to date.
#include <l4/syscalls.h>
#include <sys/time.h>
#include <task/task.h>

#include <algorithm>

#include "libl4/task/runtime.h"

namespace {

constexpr std::int64_t microsecond = 1000;
constexpr std::int64_t second = 1'000'000'000;

std::int64_t since_boot() {
    return static_cast<std::int64_t>(l4::system_clock()) * microsecond;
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

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): the C library's name
extern "C" int _gettimeofday(timeval* time, void* /*zone*/) {
    if (time != nullptr) {
        const std::int64_t now = task::now();
        *time = {now / second, now % second / microsecond};
    }
    return 0;
}
