// SplitMix64, for guest programs, which have no <random>.
#pragma once

#include <cstdint>
#include <iterator>

namespace fs {

class Random {
public:
    explicit Random(std::uint64_t seed) : state_(seed) {}

    std::uint64_t next() {
        std::uint64_t word = state_ += 0x9e3779b97f4a7c15;
        word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
        word = (word ^ word >> 27) * 0x94d049bb133111eb;
        return word ^ word >> 31;
    }
    std::uint64_t below(std::uint64_t limit) { return next() % limit; }
    bool one_in(std::uint64_t count) { return below(count) == 0; }
    auto& among(auto& choices) { return choices[below(std::size(choices))]; }

private:
    std::uint64_t state_;
};

} // namespace fs
