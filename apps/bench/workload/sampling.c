// Medians, and test data.
#include <stdlib.h>
#include <string.h>

#include "apps/bench/workload/workload.h"

static Ticks durations[1 << 14];
static size_t taken;

void record(Ticks duration) {
    require(taken < sizeof durations / sizeof *durations, "too many samples");
    durations[taken++] = duration;
}

void discard_samples(void) {
    MARK(mark_discard);
    taken = 0;
}

static int compare_ticks(const void* left, const void* right) {
    const Ticks first = *(const Ticks*)left;
    const Ticks second = *(const Ticks*)right;
    return (first > second) - (first < second);
}

Figure take_median(void) {
    enum { empty_samples = 31 };
    MARK(mark_result);
    const size_t count = taken;
    for (int sample = 0; sample < empty_samples; ++sample) {
        TIME((void)0);
    }
    discard_samples();
    Ticks* empty = durations + count;
    qsort(durations, count, sizeof *durations, compare_ticks);
    qsort(empty, empty_samples, sizeof *empty, compare_ticks);
    return figure_of(durations, count, empty[empty_samples / 2]);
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
