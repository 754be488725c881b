#include <sys/single_threaded.h>

char __libc_single_threaded = 1; // NOLINT(*-reserved-identifier,*-identifier-naming)
