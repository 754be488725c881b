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

// All that a task touches at every call lies around 14 MiB, where one page table maps it: a switch
// of spaces empties the TLB, and each further table makes refilling that slower.
inline constexpr Range stack{6 * mib + 256 * kib, 8 * mib};
inline constexpr Range kip{14 * mib + 272 * kib, 4 * kib};
inline constexpr Range utcbs{14 * mib + 320 * kib, 64 * kib};
inline constexpr Range startup{14 * mib + 392 * kib, 4 * kib};
inline constexpr Range keepsake{14 * mib + 400 * kib, 96 * kib}; // of a server
inline constexpr Range image{14 * mib + 512 * kib, gib - 14 * mib - 512 * kib};
inline constexpr std::uint64_t heap_end = 60 * gib; // malloc's memory follows the program

inline constexpr Range texts{61 * gib, gib}; // the name, the strings and the input
inline constexpr Range borrow_window{63 * gib, mib};
inline constexpr Range arena{64 * gib, 64 * gib}; // task::allocate and task::reserve
inline constexpr Range device{128 * gib, 128 * gib};
inline constexpr Range shared{256 * gib, 256 * gib}; // task::reserve_shared

// The top of the stack, which is there from the start. The rest comes as it is touched.
inline constexpr Range first_stack{stack.end() - 256 * kib, 256 * kib};

} // namespace layout

// Lies at layout::startup. A change to this or the layout needs a new protocol::interface_version.
struct Startup {
    static constexpr unsigned max_segments = 16;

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
    Range heap;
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

static_assert(sizeof(Startup) <= layout::startup.size);

// For the task runtime.
inline Startup& own_startup() {
    return *reinterpret_cast<Startup*>(layout::startup.start);
}

} // namespace task
