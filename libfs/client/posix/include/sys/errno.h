#pragma once

// Or newlib hides ENOTBLK, ESHUTDOWN and others that programs name without asking.
#define __LINUX_ERRNO_EXTENSIONS__ 1

#include <sys/cdefs.h>
#include_next <sys/errno.h>

// One number on Linux, so programs test for either.
#undef EOPNOTSUPP
#define EOPNOTSUPP ENOTSUP

#if __GNU_VISIBLE
__BEGIN_DECLS
extern char* program_invocation_name;
extern char* program_invocation_short_name;
__END_DECLS
#endif
