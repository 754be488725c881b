// The time stamp counter, which counts guest instructions under QEMU's -icount.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "apps/bench/portable/marks.h"

typedef uint64_t Ticks;

[[gnu::always_inline]] static inline Ticks ticks(void) {
    uint32_t low = 0;
    uint32_t high = 0;
    __asm__ volatile("lfence; rdtsc" : "=a"(low), "=d"(high) : : "memory");
    return (Ticks)high << 32 | low;
}

// What lies between these two is timed, and profiled.
[[gnu::always_inline]] static inline Ticks start_timing(void) {
    MARK(mark_start);
    return ticks();
}

[[gnu::always_inline]] static inline Ticks ticks_since(Ticks start) {
    const Ticks now = ticks();
    MARK(mark_stop);
    return now - start;
}

Ticks ticks_per_millisecond(void);

// Tells a waiting user, now and then, how far a loop has come.
void show_progress(const char* what, size_t done, size_t all);
