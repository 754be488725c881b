#pragma once

#include_next <time.h>

#define TIME_UTC 1

__BEGIN_DECLS
int timespec_get(struct timespec* now, int base);
time_t timegm(struct tm* fields);
__END_DECLS
