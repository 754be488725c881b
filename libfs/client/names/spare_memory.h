// `new` ends a task that is out of memory. What is kept only to save calls must not, since such an
// app may still want to remove its files.
#pragma once

#include <cstdlib>

namespace fs {

// Whether a few small objects and a copy of a path of that size would fit.
[[nodiscard]] inline bool has_memory_to_keep(std::size_t path_bytes) {
    void* volatile probe = std::malloc(1024 + 2 * path_bytes);
    const bool fits = probe != nullptr;
    std::free(probe);
    return fits;
}

} // namespace fs
