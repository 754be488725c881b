#pragma once

#include_next <sys/syslimits.h>

#undef PATH_MAX
#define PATH_MAX 4096

// In bytes: a name of 255 characters takes up to 1020 in UTF-8.
#undef NAME_MAX
#define NAME_MAX 1023

#undef OPEN_MAX
#define OPEN_MAX 1024

#if __POSIX_VISIBLE
#define HOST_NAME_MAX 64
#define LOGIN_NAME_MAX 256
#define SSIZE_MAX __LONG_MAX__
#define SYMLOOP_MAX 40
#define TTY_NAME_MAX 32

// The least that POSIX allows.
#define _POSIX_ARG_MAX 4096
#define _POSIX_CHILD_MAX 25
#define _POSIX_HOST_NAME_MAX 255
#define _POSIX_LINK_MAX 8
#define _POSIX_NAME_MAX 14
#define _POSIX_OPEN_MAX 20
#define _POSIX_PATH_MAX 256
#define _POSIX_PIPE_BUF 512
#define _POSIX_SSIZE_MAX 32767
#define _POSIX_SYMLINK_MAX 255
#define _POSIX2_LINE_MAX 2048
#define _POSIX2_RE_DUP_MAX 255
#endif

#if __XSI_VISIBLE
#define LONG_BIT 64
#define WORD_BIT 32
#endif
