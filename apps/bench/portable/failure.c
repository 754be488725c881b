#include "apps/bench/portable/failure.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void fail(const char* what) {
    fprintf(stderr, "%s: %s: %s\n", program_name, current_case, what);
    exit(EXIT_FAILURE);
}

void fail_with_errno(const char* what) {
    const char* reason = errno ? strerror(errno) : "too few bytes";
    fprintf(stderr, "%s: %s: %s: %s\n", program_name, current_case, what, reason);
    exit(EXIT_FAILURE);
}
