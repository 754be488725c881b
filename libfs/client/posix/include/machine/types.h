// The end of <sys/types.h>. Offsets and inode numbers always have 64 bits, so the names for large
// files are only other spellings.
#pragma once

#if defined(_LARGEFILE64_SOURCE) || __GNU_VISIBLE
#define blkcnt64_t blkcnt_t
#define fpos64_t fpos_t
#define ino64_t ino_t
#define loff_t off_t
#define off64_t off_t

#define alphasort64 alphasort
#define creat64 creat
#define dirent64 dirent
#define fallocate64 fallocate
#define fgetpos64 fgetpos
#define flock64 flock
#define fopen64 fopen
#define freopen64 freopen
#define fseeko64 fseeko
#define fsetpos64 fsetpos
#define fstat64 fstat
#define fstatat64 fstatat
#define fstatvfs64 fstatvfs
#define ftello64 ftello
#define ftruncate64 ftruncate
#define ftw64 ftw
#define getrlimit64 getrlimit
#define lockf64 lockf
#define lseek64 lseek
#define lstat64 lstat
#define mkstemp64 mkstemp
#define mmap64 mmap
#define nftw64 nftw
#define open64 open
#define openat64 openat
#define posix_fadvise64 posix_fadvise
#define posix_fallocate64 posix_fallocate
#define pread64 pread
#define preadv64 preadv
#define pwrite64 pwrite
#define pwritev64 pwritev
#define readdir64 readdir
#define rlimit64 rlimit
#define scandir64 scandir
#define setrlimit64 setrlimit
#define stat64 stat
#define statvfs64 statvfs
#define tmpfile64 tmpfile
#define truncate64 truncate

#define O_LARGEFILE 0
#endif
