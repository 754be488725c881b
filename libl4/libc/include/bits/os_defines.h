// The headers in this folder fit the compiler's libstdc++, which was configured for glibc, to
// newlib. This one replaces glibc's feature tests.
#pragma once

#include <sys/features.h>

#define _GLIBCXX_GTHREAD_USE_WEAK 0
