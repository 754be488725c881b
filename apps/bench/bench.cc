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

// Marsaglia's xorshift
std::uint64_t next_random(std::uint64_t& state) {
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return state;
}

std::uint64_t random_word() {
    static std::uint64_t state = 1;
    return next_random(state);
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

Figure Samples::figure_less(Ticks overhead) {
    const auto measured = std::span(durations_).subspan(warm_up);
    std::ranges::sort(measured);
    return figure_of(measured.data(), measured.size(), overhead);
}

Figure Samples::figure() {
    Samples nothing(31);
    while (nothing.wanted()) {
        nothing.time([] { return 0; });
    }
    return figure_less(nothing.figure_less(0).ticks);
}

} // namespace bench
