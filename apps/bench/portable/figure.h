// What a benchmark says of one case. measure/baklava_measure/figures.py reads it.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

struct Figure {
    uint64_t ticks; // the median, or else the mean
    size_t samples;
    uint64_t low, high; // the quartiles; 0 beside a mean
    uint64_t extra;     // whatever else the case finds
};

// From durations in rising order, less the cost of reading the clock.
static inline struct Figure figure_of(const uint64_t* sorted, size_t count, uint64_t overhead) {
    uint64_t found[] = {sorted[count / 2], sorted[count / 4], sorted[count - 1 - count / 4]};
    for (uint64_t* each = found; each < found + 3; ++each) {
        *each -= *each < overhead ? *each : overhead;
    }
    const struct Figure figure = {found[0], count, found[1], found[2], 0};
    return figure;
}

static inline void print_figure(struct Figure figure) {
    printf("%lu %lu %lu %lu %lu\n", figure.ticks, figure.samples, figure.low, figure.high,
           figure.extra);
}
