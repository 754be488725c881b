// Withdraws what libstdc++ found in glibc and the guest lacks.
#pragma once

#include_next <bits/c++config.h>

#undef _GLIBCXX_HAVE_TLS
#undef _GLIBCXX_HAVE_LINUX_FUTEX
#undef _GLIBCXX_HAVE_POSIX_SEMAPHORE
#undef _GLIBCXX_USE_FLOAT128

// No libstdc++.a is linked, so templates are instantiated where they are used.
#undef _GLIBCXX_EXTERN_TEMPLATE
#define _GLIBCXX_EXTERN_TEMPLATE 0
