// <string> and <memory> declare streams and locales, which the guest never links.
#pragma once

#include <clocale>

#define _GLIBCXX_NUM_CATEGORIES 0

namespace std {
using __c_locale = int*;
int __convert_from_v(const __c_locale&, char* out, int size, const char* format, ...);
} // namespace std
