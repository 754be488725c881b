// What a program takes over from the one that starts it. posix_spawn leaves all of it in a
// legacy (programs/legacy.h). Without one, capabilities travel in task::Launch, and the rest in the
// environment, where each variable may be missing:
//
//     PWD               the working directory
//     BAKLAVA_TRANSFER  the transfer mode
//     BAKLAVA_TERMINAL  set if a person types at the console
#pragma once

#include <span>
#include <string_view>

#include "libfs/client/posix/descriptors.h"

namespace posix {

// Sets up the descriptors, the working directory, the umask and the transfer mode.
void take_inheritance();

// The path of this program's own file. Empty if it has none that it can read.
extern std::string_view own_program;

// A child's mode is this program's, unless its environment names another than this one's did.
[[nodiscard]] fs::Mode transfer_mode_for(std::span<const std::string_view> environment);

} // namespace posix
