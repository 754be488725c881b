// The original includes <ostream> for one operator<<, and since GCC 14 that brings <format>, which
// more than doubles the time that <memory> takes to compile. The guest links no streams.
#pragma once

#include <ios>

#pragma push_macro("_GLIBCXX_OSTREAM")
#define _GLIBCXX_OSTREAM 1
#include_next <bits/unique_ptr.h>
#pragma pop_macro("_GLIBCXX_OSTREAM")
