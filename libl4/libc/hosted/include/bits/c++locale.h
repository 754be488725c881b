#pragma once

#include <clocale>

#define _GLIBCXX_NUM_CATEGORIES 6

struct __locale_struct;

namespace std {
typedef __locale_struct* __c_locale;

inline int __convert_from_v(const __c_locale&, char* __out, int __size, const char* __format, ...) {
    __builtin_va_list __values;
    __builtin_va_start(__values, __format);
    const int __length = __builtin_vsnprintf(__out, __size, __format, __values);
    __builtin_va_end(__values);
    return __length;
}
} // namespace std
