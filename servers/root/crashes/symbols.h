// Functions' names, from a program that was not stripped. A program that came from a volume has
// no file on the host, so only the root task can look them up.
#pragma once

#include <task/startup.h>

#include <span>
#include <string>
#include <vector>

#include "servers/root/crashes/cursor.h"

namespace root {

// Parts of the program's file.
struct Symbols {
    task::Range table{};
    task::Range names{};

    // Empty if there are none, or too many to search while all tasks wait.
    [[nodiscard]] static Symbols find(const Source& file);

    // The part of the file that holds both.
    [[nodiscard]] task::Range extent() const;

    // One for each address, empty if it is in no function. None can steer a terminal.
    [[nodiscard]] std::vector<std::string> names_of(const Source& file,
                                                    std::span<const std::uint64_t> addresses) const;
};

} // namespace root
