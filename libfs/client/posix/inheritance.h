// What a program takes over from the one that starts it. Capabilities travel in task::Launch, and
// the rest in the environment, where each variable may be missing:
//
//     PWD               the working directory
//     BAKLAVA_TRANSFER  the transfer mode
//     BAKLAVA_TERMINAL  set if a person types at the console
//     BAKLAVA_STREAMS   the letter of a Kind for each of descriptors 0, 1 and 2
//     BAKLAVA_STDIN, BAKLAVA_STDOUT, BAKLAVA_STDERR
//                       "IDENTITY GENERATION PATH" of an inherited file, for reopening it
#pragma once

#include <task/child.h>

#include <span>
#include <string_view>

#include "libfs/client/posix/errors.h"

namespace posix {

// Sets up the standard descriptors, the working directory and the transfer mode.
void take_inheritance();

// Starts a loaded child with this task's root, environment and all of the above. The child reads
// an inherited file from its start, and writes at its end.
[[nodiscard]] Result<void> start_heir(const task::Child& child,
                                      std::span<const std::string_view> arguments);

} // namespace posix
