// Lets <memory> declare std::ctype without glibc's character tables.
#pragma once

namespace std {
struct ctype_base {
    using __to_type = const int*;
    using mask = unsigned short;
    static constexpr mask upper = 1, lower = 2, alpha = 4, digit = 8, xdigit = 16, space = 32,
                          print = 64, cntrl = 128, punct = 256, blank = 512;
    static constexpr mask alnum = alpha | digit, graph = alnum | punct;
};
} // namespace std
