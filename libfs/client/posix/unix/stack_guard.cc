// For programs that are compiled with -fstack-protector. newlib's guard is a constant.
#include <sys/random.h>

#include <cstdint>

extern "C" {
std::uintptr_t __stack_chk_guard;
}

namespace {

[[gnu::constructor(101)]] void choose_guard() {
    std::uintptr_t word = __builtin_ia32_rdtsc(); // Without entropy, it still catches accidents.
    static_cast<void>(getrandom(&word, sizeof word, 0));
    __stack_chk_guard = word << 8; // A zero byte stops a runaway string.
}

} // namespace
