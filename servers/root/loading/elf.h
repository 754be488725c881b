// Static amd64 ELF programs. Their files come from users, so nothing in them is trusted.
#pragma once

#include <task/startup.h>

#include <cstdint>
#include <expected>
#include <optional>
#include <string_view>
#include <vector>

namespace root {

struct Segment {
    task::Range pages; // no two segments share one
    task::Range bytes; // where the file's bytes go; the rest of `pages` is zeros
    std::uint64_t file_offset;
    std::uint64_t rights; // an fpage's; never both write and execute
};

// Addresses in the loaded program, for a backtrace. 0 for what it lacks.
struct Landmarks {
    task::Range code{};
    std::uint64_t unwind = 0; // .eh_frame_hdr
    std::uint64_t notes = 0;
};

struct Executable {
    std::uint64_t entry;
    std::vector<Segment> segments;
    std::optional<std::uint64_t> version_note; // its offset, which is inside the file
    Landmarks landmarks{};
};

// `head` is the start of a file of `file_size` bytes, and must hold the program headers.
// The error completes "the program ...".
[[nodiscard]] std::expected<Executable, const char*> parse_elf(std::string_view head,
                                                               std::uint64_t file_size);

} // namespace root
