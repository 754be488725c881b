#include "apps/bench/portable/random.h"

#include <string.h>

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
