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
