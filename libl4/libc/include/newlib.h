// newlib's configuration, for building it and for using it.
#pragma once

#include <_newlib_version.h>

#define _WANT_IO_C99_FORMATS 1
#define _WANT_IO_LONG_LONG 1
#define _WANT_IO_LONG_DOUBLE 1
#define _WANT_REGISTER_FINI 1
#define _REENT_CHECK_VERIFY 1
#define _MB_LEN_MAX 1
#define HAVE_INITFINI_ARRAY 1 // newlib 3's spelling.
#define _HAVE_INITFINI_ARRAY 1
#define _ATEXIT_DYNAMIC_ALLOC 1
#define _HAVE_LONG_DOUBLE 1
#define _FVWRITE_IN_STREAMIO 1
#define _WIDE_ORIENT 1
#define _UNBUF_STREAM_OPT 1
#define _CLOCKS_PER_SEC_ 1000000
#define __TM_GMTOFF tm_gmtoff
#define __TM_ZONE tm_zone

// Each POSIX thread has a struct _reent, with its errno. ThreadWord0 of its UTCB says how far that
// lies from the main thread's, so a thread that sets nothing shares the main thread's.
#ifndef _ONE_REENT
#define __DYNAMIC_REENT__
#define __getreent() ((struct _reent*)((char*)_impure_ptr + __reent_distance()))

extern __inline__ __attribute__((__always_inline__, __gnu_inline__)) long __reent_distance(void) {
    long __distance;
    __asm__("mov %%gs:0, %0; mov -32(%0), %0" : "=r"(__distance));
    return __distance;
}
#endif
