// What the suites share: cases, test data and the clock.
#pragma once

#include <protocol/errors.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "apps/bench/portable/figure.h"
#include "apps/bench/portable/marks.h"

namespace bench {

using Ticks = std::uint64_t;

// One row of results to be.
struct Case {
    std::string_view operation;
    const char* mode;
    std::size_t bytes;
    std::size_t samples;
};

// A benchmark that moved wrong bytes, or took another path than it was meant to, has no result.
[[noreturn]] void fail(const char* what);

inline void require(bool holds, const char* otherwise) {
    if (!holds) {
        fail(otherwise);
    }
}

// Present, and aligned as an fpage needs.
std::span<std::byte> allocate(std::size_t size);

// The same numbers in every run.
std::uint64_t next_random(std::uint64_t& state);
std::uint64_t random_word();
void fill_randomly(std::span<std::byte> bytes);

// Counts guest instructions under QEMU's -icount.
[[gnu::always_inline]] inline Ticks ticks() {
    std::uint32_t low = 0;
    std::uint32_t high = 0;
    asm volatile("lfence; rdtsc" : "=a"(low), "=d"(high) : : "memory");
    return Ticks{high} << 32 | low;
}

Ticks ticks_per_millisecond();

// The durations of one operation. The first few only warm up caches and fetch routes.
class Samples {
public:
    static constexpr std::size_t warm_up = 2;

    explicit Samples(std::size_t count) : count_(warm_up + count) { durations_.reserve(count_); }

    [[nodiscard]] bool wanted() const { return durations_.size() < count_; }
    [[nodiscard]] std::size_t taken() const { return durations_.size(); }

    template <typename Operation>
    [[gnu::always_inline]] auto time(Operation operation) {
        MARK(mark_start);
        const Ticks start = ticks();
        const auto result = operation();
        const Ticks end = ticks();
        MARK(mark_stop);
        durations_.push_back(end - start);
        return result;
    }

    // Less the cost of reading the clock.
    [[nodiscard]] Figure figure();

private:
    Figure figure_less(Ticks overhead);

    std::size_t count_;
    std::vector<Ticks> durations_;
};

// A step is the two words `run APP` or `show SCREEN`.
[[noreturn]] void keep_table(std::span<char*> steps);

[[noreturn]] void serve_echo();
Figure measure_ipc(const Case& wanted);
Figure measure_recovery(const Case& wanted);

} // namespace bench
