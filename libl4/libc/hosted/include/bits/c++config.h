// The headers in this folder are for users' C++, which links the compiler's libstdc++.a. They come
// before those of libl4/libc/include, and restore the names and layouts that it was built with.
#pragma once

#include_next <bits/c++config.h>

#undef _GLIBCXX_EXTERN_TEMPLATE
#define _GLIBCXX_EXTERN_TEMPLATE 1
