// The standard headers that most C++ sources reach. compiling.py has them parsed once for each set
// of flags. A source still includes what it uses, since the kit and clang-tidy do without this.
#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <expected>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#ifndef __baklava__
#include <chrono>
#include <random>
#endif
