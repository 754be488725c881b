// The commands of a store, for a C program whose root is the top of one. Linux has none.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#if __has_include(<baklava.h>)

#ifdef __cplusplus
extern "C" {
#endif

// Each runs `branch VERB ONE OTHER`. The first gives the lines of the answer, or 0 if it failed.
size_t ask_store(const char* verb, const char* one, const char* other);
bool change_store(const char* verb, const char* one, const char* other);

#ifdef __cplusplus
}
#endif

#else

#define ask_store(verb, one, other) ((void)(verb), (void)(one), (void)(other), (size_t)0)
#define change_store(verb, one, other) ((void)(verb), (void)(one), (void)(other), false)

#endif
