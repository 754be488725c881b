#include "apps/bench/bench.h"

#include <l4/syscalls.h>
#include <task/memory.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace bench {

void fail(const char* what) {
    std::fprintf(stderr, "bench: %s\n", what);
    std::exit(EXIT_FAILURE);
}

std::span<std::byte> allocate(std::size_t size) {
    const auto memory = task::allocate(size);
    require(memory.has_value(), "out of memory");
    return *memory;
}

std::uint64_t random_word() {
    static std::uint64_t state = 1; // Marsaglia's xorshift
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return state;
}

void fill_randomly(std::span<std::byte> bytes) {
    for (; bytes.size() >= sizeof(std::uint64_t); bytes = bytes.subspan(sizeof(std::uint64_t))) {
        const std::uint64_t word = random_word();
        std::memcpy(bytes.data(), &word, sizeof word);
    }
    std::ranges::generate(bytes, [] { return static_cast<std::byte>(random_word()); });
}

Ticks ticks_per_millisecond() {
    const std::uint64_t start = l4::system_clock();
    const Ticks first = ticks();
    l4::sleep(l4::Time::period(50'000));
    const std::uint64_t end = l4::system_clock();
    return (ticks() - first) * 1000 / (end - start);
}

Ticks Samples::raw_median() {
    const auto measured = std::span(durations_).subspan(warm_up);
    std::ranges::sort(measured);
    return measured[measured.size() / 2];
}

Ticks Samples::median() {
    Samples nothing(31);
    while (nothing.wanted()) {
        nothing.time([] { return 0; });
    }
    return raw_median() - std::min(raw_median(), nothing.raw_median());
}

} // namespace bench
