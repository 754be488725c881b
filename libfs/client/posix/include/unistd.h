#pragma once

#include_next <unistd.h>

#define SEEK_DATA 3
#define SEEK_HOLE 4

#define _CS_PATH 0

#if __GNU_VISIBLE
#define TEMP_FAILURE_RETRY(call)                                                                   \
    __extension__({                                                                                \
        long __result;                                                                             \
        while ((__result = (long)(call)) == -1 && errno == EINTR) {                                \
        }                                                                                          \
        __result;                                                                                  \
    })
#endif

// newlib declares these only for some systems.
__BEGIN_DECLS
int ftruncate(int descriptor, off_t size);
int truncate(const char* path, off_t size);
int syncfs(int descriptor);
void sync(void);
__END_DECLS
