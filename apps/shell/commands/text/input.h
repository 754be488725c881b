// Reading a command's operands, among which "-" is its standard input.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include "apps/shell/invocation.h"
#include "libfs/common/result.h"

namespace shell {

// For a command that may stop early, or whose reader may.
inline constexpr std::size_t small_piece = 64 << 10;

inline OrErrno<Descriptor> open_input(const std::string& path) {
    return path == "-" ? Descriptor(dup(STDIN_FILENO)) : Descriptor::open(path, O_RDONLY);
}

// Printing such a file could go on until the volume is full.
inline bool is_output(int input) {
    const auto output = status_of(STDOUT_FILENO);
    if (!output || !S_ISREG(output->st_mode)) {
        return false;
    }
    const auto status = status_of(input);
    return status && same_file(*status, *output);
}

// Calls `take(bytes)` until it returns false, the input ends or the output fails. What it prints
// goes out before the next read, which may have to wait.
template <typename Take>
OrErrno<void> for_each_piece(Invocation& call, int input, Take take,
                             std::size_t size = copy_buffer().size()) {
    for (bool goes_on = true; goes_on && !call.output_failed(); call.flush()) {
        const std::string_view bytes = TRY(read_some(input, copy_buffer().first(size)));
        goes_on = !bytes.empty() && take(bytes);
    }
    return {};
}

} // namespace shell
