// IPC names a thread and capabilities name a task, so a thread ID encodes its task:
//
//     63          38 37      32 31           0
//     |  task slot  |  thread  |  generation  |
//
// A slot that is used again gets a new generation, so its new task inherits nothing.
#pragma once

#include <compare>
#include <cstdint>

namespace task {

inline constexpr unsigned thread_shift = 32;
inline constexpr unsigned thread_bits = 6;
inline constexpr unsigned max_threads = 1U << thread_bits;

// A task. `raw` is the `word task` of the protocols, and also the ID of the task's main thread.
struct Id {
    std::uint64_t raw;

    friend constexpr auto operator<=>(const Id&, const Id&) = default;
};

// `thread` must be a global ID.
constexpr Id id_of(std::uint64_t thread) {
    return Id{thread & ~(std::uint64_t{max_threads - 1} << thread_shift)};
}

constexpr std::uint64_t slot_of(std::uint64_t thread) {
    return thread >> (thread_shift + thread_bits);
}

constexpr unsigned thread_index(std::uint64_t thread) {
    return static_cast<unsigned>(thread >> thread_shift) & (max_threads - 1);
}

constexpr std::uint64_t thread_of(Id task, unsigned index) {
    return task.raw | (std::uint64_t{index} << thread_shift);
}

} // namespace task
