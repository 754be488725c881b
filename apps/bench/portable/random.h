#pragma once

#include <stddef.h>
#include <stdint.h>

// The same numbers on every system, from each `seed_random` on.
void seed_random(uint64_t seed);
size_t random_below(size_t limit);
void fill_randomly(unsigned char* bytes, size_t count);
