// In place of newlib's. In newlib 3, that answers a size that overflows with a small block.
#include <cerrno>
#include <cstdlib>

extern "C" void* calloc(std::size_t count, std::size_t size) noexcept {
    std::size_t total = 0;
    if (__builtin_mul_overflow(count, size, &total)) {
        errno = ENOMEM;
        return nullptr;
    }
    return _calloc_r(_REENT, total, 1);
}
