#pragma once

#include_next <fcntl.h>

#define O_DSYNC O_SYNC

// With O_CREAT and O_EXCL, for a name that is known to be new: docs/servers/store.md.
#define O_BLIND 0x10000000

// Record locks that belong to an open file, and not to the program.
#define F_OFD_GETLK 36
#define F_OFD_SETLK 37
#define F_OFD_SETLKW 38

#define FALLOC_FL_KEEP_SIZE 0x01
#define FALLOC_FL_PUNCH_HOLE 0x02

#define POSIX_FADV_NORMAL 0
#define POSIX_FADV_RANDOM 1
#define POSIX_FADV_SEQUENTIAL 2
#define POSIX_FADV_WILLNEED 3
#define POSIX_FADV_DONTNEED 4
#define POSIX_FADV_NOREUSE 5

__BEGIN_DECLS
int posix_fadvise(int descriptor, off_t offset, off_t length, int advice);
int fallocate(int descriptor, int mode, off_t offset, off_t length);
int posix_fallocate(int descriptor, off_t offset, off_t length);
__END_DECLS
