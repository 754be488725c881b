// Walks a thread's stack by its program's .eh_frame, so that running code keeps no frame pointer.
//
// libgcc's unwinder believes the tables and the stack. This one reads both only through a Source,
// does a bounded amount of work, and ends the walk at whatever it doesn't understand.
#pragma once

#include <task/startup.h>

#include <array>
#include <cstdint>
#include <vector>

#include "servers/root/crashes/cursor.h"

namespace root {

// By DWARF's numbers for amd64.
struct Registers {
    static constexpr std::size_t sp = 7;
    static constexpr std::size_t ip = 16;

    std::array<std::uint64_t, ip + 1> values{};
};

struct Backtrace {
    static constexpr std::size_t most_calls = 128;

    // The thread's instruction, then the last byte of each call that led there. Those lie in the
    // program's code, so no other word of the stack is ever shown.
    std::vector<std::uint64_t> addresses;
    bool has_more = false;
};

// `table` is the address of .eh_frame_hdr.
[[nodiscard]] Backtrace unwind(const Source& memory, task::Range code, std::uint64_t table,
                               Registers registers);

} // namespace root
