// The locks of newlib and of the runtime, in place of newlib's empty ones. All are recursive, and a
// thread runs no signal handler while it holds one.
#pragma once

#include <_ansi.h>
#include <newlib.h>
#include <sys/single_threaded.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct __lock {
    unsigned __state;
    unsigned __owner;
    unsigned __depth;
} _LOCK_T, _LOCK_RECURSIVE_T;

// These are linked with the code that clears __libc_single_threaded.
struct __sFILE;
__attribute__((__weak__)) void __libc_lock(_LOCK_T* __which);
__attribute__((__weak__)) void __libc_unlock(_LOCK_T* __which);
__attribute__((__weak__)) void __libc_lock_stream(struct __sFILE* __stream);
__attribute__((__weak__)) void __libc_unlock_stream(struct __sFILE* __stream);

#ifdef __cplusplus
}
#endif

#define __if_shared(call) (__builtin_expect(__libc_single_threaded != 0, 1) ? (void)0 : (call))

#define __LOCK_INIT(class, lock) class _LOCK_T lock = {0, 0, 0};
#define __lock_init(lock) ((void)((lock).__state = (lock).__owner = (lock).__depth = 0))
#define __lock_close(lock) ((void)0)
#define __lock_acquire(lock) __if_shared(__libc_lock(&(lock)))
#define __lock_release(lock) __if_shared(__libc_unlock(&(lock)))

#define __LOCK_INIT_RECURSIVE __LOCK_INIT
#define __lock_init_recursive __lock_init
#define __lock_close_recursive __lock_close
#define __lock_acquire_recursive __lock_acquire
#define __lock_release_recursive __lock_release

#define _flockfile(stream) __if_shared(__libc_lock_stream(stream))
#define _funlockfile(stream) __if_shared(__libc_unlock_stream(stream))
