// glibc's name for this, which libstdc++ knows too.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

// Not 0 until the program has a second thread or a signal handler. Until then nothing is locked.
extern char __libc_single_threaded;

#ifdef __cplusplus
}
#endif
