#pragma once

#include_next <unistd.h>

#define SEEK_DATA 3
#define SEEK_HOLE 4

// newlib declares these only for some systems.
__BEGIN_DECLS
int ftruncate(int descriptor, off_t size);
int truncate(const char* path, off_t size);
int syncfs(int descriptor);
void sync(void);
__END_DECLS
