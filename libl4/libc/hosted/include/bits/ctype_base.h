// The bits of glibc's table of characters, which libl4/libc/hosted/locale.c rebuilds.
#pragma once

namespace std {
struct ctype_base {
    typedef const int* __to_type;
    typedef unsigned short mask;
    static const mask upper = 0x100, lower = 0x200, alpha = 0x400, digit = 0x800, xdigit = 0x1000,
                      space = 0x2000, print = 0x4000, blank = 1, cntrl = 2, punct = 4;
    static const mask alnum = alpha | digit, graph = alnum | punct;
};
} // namespace std
