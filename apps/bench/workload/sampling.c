// The clock, medians and test data.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "apps/bench/workload/workload.h"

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

static Ticks durations[1 << 14];
static size_t taken;

void record(Ticks duration) {
    require(taken < sizeof durations / sizeof *durations, "too many samples");
    durations[taken++] = duration;
}

void discard_samples(void) {
    taken = 0;
}

static int compare_ticks(const void* left, const void* right) {
    const Ticks first = *(const Ticks*)left;
    const Ticks second = *(const Ticks*)right;
    return (first > second) - (first < second);
}

static Ticks take_raw_median(void) {
    qsort(durations, taken, sizeof *durations, compare_ticks);
    const Ticks median = durations[taken / 2];
    discard_samples();
    return median;
}

Ticks take_median(void) {
    const Ticks median = take_raw_median();
    for (int sample = 0; sample < 31; ++sample) {
        TIME((void)0);
    }
    const Ticks overhead = take_raw_median();
    return median > overhead ? median - overhead : 0;
}

// Marsaglia's xorshift
static uint64_t next_word(uint64_t* state) {
    *state ^= *state << 13;
    *state ^= *state >> 7;
    *state ^= *state << 17;
    return *state;
}

// Choices and bytes have a generator each, so that a scene's set-up moves no offset.
static uint64_t choices = 1;

void seed_random(uint64_t seed) {
    choices = seed * 0x9E3779B97F4A7C15;
}

size_t random_below(size_t limit) {
    return (next_word(&choices) >> 16) % limit;
}

void fill_randomly(unsigned char* bytes, size_t count) {
    static uint64_t saved = 0x2545F4914F6CDD1D;
    uint64_t state = saved;
    for (; count >= sizeof state; bytes += sizeof state, count -= sizeof state) {
        const uint64_t word = next_word(&state);
        memcpy(bytes, &word, sizeof word);
    }
    while (count--) {
        *bytes++ = next_word(&state);
    }
    saved = state;
}

const unsigned char* pattern(size_t key) {
    enum { starts = 1 << 15 };
    static unsigned char* bytes;
    if (!bytes) {
        bytes = allocate(starts + max_pattern_bytes);
        fill_randomly(bytes, starts + max_pattern_bytes);
    }
    return bytes + key * sizeof(uint64_t) % starts;
}

unsigned char* allocate(size_t size) {
    const size_t rounded = (size / page_bytes + 1) * page_bytes;
    unsigned char* bytes = aligned_alloc(page_bytes, rounded);
    require(bytes != NULL, "out of memory");
    return memset(bytes, 0xA5, rounded);
}
