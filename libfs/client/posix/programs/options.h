// What posix_spawn is told beside the program. <spawn.h> declares both as opaque.
#pragma once

#include <spawn.h>

#include <cstdint>
#include <string>
#include <vector>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the C library's names
struct __posix_spawnattr {
    short flags = 0;
    pid_t group = 0;
    sigset_t defaults{};
    sigset_t mask{};
    std::string app;
};

struct __posix_spawn_file_actions {
    struct Action {
        enum class Verb : std::uint8_t { open, close, copy, enter_path, enter_descriptor };

        Verb verb;
        int descriptor = 0;
        int source = 0; // of a copy
        std::string path{};
        int flags = 0;
        mode_t mode = 0;
    };

    std::vector<Action> actions;
};
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace posix {

using SpawnAttributes = __posix_spawnattr;
using FileAction = __posix_spawn_file_actions::Action;

} // namespace posix
