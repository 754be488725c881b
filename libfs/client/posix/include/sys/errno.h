#pragma once

#include_next <sys/errno.h>

// One number on Linux, so programs test for either.
#undef EOPNOTSUPP
#define EOPNOTSUPP ENOTSUP
