#pragma once

#include <bits/gthr.h>

#include <cstdio>

namespace std {
// Never locked, but every file stream has one, of the size of glibc's mutex.
struct __c_lock {
    long __room[5];
};
typedef FILE __c_file;
} // namespace std
