// On a PC one boot holds every benchmark. An app named "table" lets them run in turn, and shows
// their results. In a stack without it, and on Linux, a benchmark prints its own.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#if __has_include(<baklava.h>)

#ifdef __cplusplus
extern "C" {
#endif

// Returns false at once if there is no table.
bool wait_for_turn(void);

// Gives the table the next case's result.
void hand_in(uint64_t ticks);

#ifdef __cplusplus
}
#endif

#else

#define wait_for_turn() false
#define hand_in(ticks) ((void)(ticks))

#endif
