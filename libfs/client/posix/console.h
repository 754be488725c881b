#pragma once

#include "libfs/client/posix/errors.h"

namespace posix {

// Whether a person types at the console, rather than a pipe or a file on the host.
bool console_is_terminal();
extern bool inherits_terminal;

// On a terminal, gives a line at a time, with echo, backspace, ^U and ^D. Otherwise gives the bytes
// as they come, and takes no more from the console than `buffer` holds.
[[nodiscard]] Result<std::size_t> read_console(fs::Bytes buffer, bool waits);

// Whether a read would not wait. If it would, the task's bell rings when that may have changed.
[[nodiscard]] bool watch_console();

} // namespace posix
