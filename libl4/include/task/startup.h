// What the root task and a task's runtime agree on: where things lie in a new address space, and
// the block that tells the task about itself. Plain C++.
#pragma once

#include <protocol/file_types.h>

#include <array>
#include <cstdint>

namespace task {

struct Range {
    std::uint64_t start;
    std::uint64_t size;

    [[nodiscard]] constexpr std::uint64_t end() const { return start + size; }
    [[nodiscard]] constexpr bool contains(std::uint64_t address) const {
        return address - start < size;
    }
    [[nodiscard]] constexpr bool contains(Range inner) const {
        return contains(inner.start) && inner.size <= end() - inner.start;
    }
};

// `unit` is a power of two.
constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t unit) {
    return (value + unit - 1) & ~(unit - 1);
}

namespace layout {

inline constexpr std::uint64_t kib = 1024;
inline constexpr std::uint64_t mib = kib * kib;
inline constexpr std::uint64_t gib = kib * mib;

inline constexpr Range image{64 * kib, gib - 64 * kib};
inline constexpr Range startup{gib, gib};
inline constexpr Range borrow_window{0xA000'0000, mib};
inline constexpr Range keepsake{0xA800'0000, 96 * kib}; // of a server
inline constexpr Range stack{0xB000'0000, 8 * mib};
inline constexpr Range utcbs{0xBF00'0000, 64 * kib};
inline constexpr Range kip{0xBFF0'0000, 4 * kib};
inline constexpr Range heap{4 * gib, 60 * gib};   // malloc
inline constexpr Range arena{64 * gib, 64 * gib}; // task::allocate and task::reserve
inline constexpr Range device{128 * gib, 128 * gib};
inline constexpr Range shared{256 * gib, 256 * gib}; // task::reserve_shared

// The top of the stack, which is there from the start. The rest comes as it is touched.
inline constexpr Range first_stack{stack.end() - 256 * kib, 256 * kib};

} // namespace layout

// Lies at layout::startup. A version only ever appends fields, so that old programs keep working.
struct Startup {
    static constexpr std::uint64_t current_version = 1;
    static constexpr unsigned max_segments = 16;

    std::uint64_t version;
    std::uint64_t size; // with the strings and the input, which follow
    std::uint64_t root_thread;
    std::uint64_t root_thread_count; // their numbers follow each other
    std::uint64_t console_thread;
    std::int64_t time_at_clock_zero; // nanoseconds since 1970
    protocol::FileId root_directory;
    std::array<protocol::FileId, 3> standard_files;
    Range name;
    Range strings; // the arguments, then the environment, each ended by a NUL
    std::uint64_t argument_count;
    Range input;
    Range device_memory;
    std::array<Range, max_segments> segments; // the program's pages; unused ones are empty
    Range server_slots;
    Range keepsake;
    std::uint64_t dependency_count;
    std::uint64_t is_restart;
    std::uint64_t losses;  // below an app or a child, when it started
    std::uint64_t crashes; // likewise

    // A server writes these, and the root task reads them.
    std::uint64_t unsynced;
    std::uint64_t progress;
};

// For the task runtime.
inline Startup& own_startup() {
    return *reinterpret_cast<Startup*>(layout::startup.start);
}

} // namespace task
