#pragma once

#include_next <sys/stat.h>

// When the file was made, under the names that BSD uses.
#define st_birthtime st_spare4[0]
#define st_birthtimensec st_spare4[1]

#define UTIME_NOW (-2L)
#define UTIME_OMIT (-1L)

__BEGIN_DECLS
int lchmod(const char* path, mode_t mode);
int lstat(const char* path, struct stat* status);
int mknod(const char* path, mode_t mode, dev_t device);
__END_DECLS
