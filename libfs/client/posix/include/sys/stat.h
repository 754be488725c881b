#pragma once

#include_next <sys/stat.h>

#define UTIME_NOW (-2L)
#define UTIME_OMIT (-1L)

__BEGIN_DECLS
int lstat(const char* path, struct stat* status);
__END_DECLS
