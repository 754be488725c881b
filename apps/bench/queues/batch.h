// Many requests at once, in the cheapest way that a system has: a ring, or Linux's io_uring.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

enum { max_depth = 32 };

// Opens the disk so that no cache is in the way. All later batches use it, and `buffer`.
int open_disk(const char* path, unsigned char* buffer, size_t size);

// Request N moves `bytes` between offsets[N] and the Nth part of the buffer. It returns when all
// have ended, and says whether all were whole.
bool run_batch(bool writes, const off_t* offsets, size_t count, size_t bytes);
