// A benchmark that got wrong bytes has no result.
#pragma once

#include <stdbool.h>

// Each program defines these two, which start the message.
extern const char program_name[];
extern const char* current_case;

_Noreturn void fail(const char* what);

static inline void require(bool holds, const char* otherwise) {
    if (!holds) {
        fail(otherwise);
    }
}

// For calls that leave their reason in errno.
_Noreturn void fail_with_errno(const char* what);

static inline void require_success(bool succeeded, const char* otherwise) {
    if (!succeeded) {
        fail_with_errno(otherwise);
    }
}
