#include "apps/bench/portable/clock.h"

#include <stdio.h>
#include <time.h>

#include "apps/bench/portable/failure.h"

static Ticks progress_interval;

static uint64_t microseconds(void) {
    struct timespec now;
    require_success(clock_gettime(CLOCK_MONOTONIC, &now) == 0, "there is no clock");
    return (uint64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

typedef struct {
    Ticks ticks;
    uint64_t microseconds;
} Instant;

// The tightest of several readings, since a virtual machine can be held up in any one.
static Instant read_both_clocks(void) {
    Instant best = {0};
    Ticks least_doubt = UINT64_MAX;
    for (int attempt = 0; attempt < 8; ++attempt) {
        const Ticks before = ticks();
        const uint64_t time = microseconds();
        const Ticks doubt = ticks() - before;
        if (doubt < least_doubt) {
            least_doubt = doubt;
            best = (Instant){before + doubt / 2, time};
        }
    }
    return best;
}

Ticks ticks_per_millisecond(void) {
    const Instant first = read_both_clocks();
    Instant last = first;
    while (last.microseconds - first.microseconds < 10000) {
        for (volatile int spin = 0; spin < 100000; ++spin) { // clocks are slow to emulate
        }
        last = read_both_clocks();
    }
    const Ticks rate = (last.ticks - first.ticks) * 1000 / (last.microseconds - first.microseconds);
    progress_interval = rate * 5000;
    return rate;
}

void show_progress(const char* what, size_t done, size_t all) {
    static Ticks last;
    if (done == 0) {
        last = ticks();
    } else if (ticks() - last > progress_interval) {
        printf("... %lu of %lu %s\n", done, all, what);
        last = ticks();
    }
}
