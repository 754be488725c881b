// What the workload and the killer share.
#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace restart {

// Ends the task with status 1.
[[noreturn]] void fail(const std::string& what);

// SplitMix64.
class Random {
public:
    explicit Random(std::uint64_t seed) : state_(seed) {}

    std::uint64_t below(std::uint64_t limit) {
        std::uint64_t word = state_ += 0x9e3779b97f4a7c15;
        word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
        word = (word ^ word >> 27) * 0x94d049bb133111eb;
        return (word ^ word >> 31) % limit;
    }
    bool one_in(std::uint64_t count) { return below(count) == 0; }
    auto& among(auto& choices) { return choices[below(choices.size())]; }

private:
    std::uint64_t state_;
};

void work(Random random, std::span<char*> directories);
void kill_servers(Random random, std::uint64_t kills, std::span<char*> names);

} // namespace restart
