// Carries a branch's unversioned files over to the version that is about to replace it.
//
// Each goes to the directory that it was in, which is made again if the successor lacks it. It
// keeps its name, and a file of the successor that is in its way gets another.
#pragma once

#include "servers/store/tree/branch.h"

namespace store {

enum class Handing : std::uint8_t {
    shares, // the successor is the origin, so a file can mostly keep its number and blocks
    copies, // another store may have given that number to a file of its own
};

// From `name` and its role::own to role::renewed and a new role::next_own. It may commit.
[[nodiscard]] Result<void> hand_down(Store& store, std::string_view name, Handing handing);

// The path of each unversioned file, from "/".
[[nodiscard]] Result<std::vector<std::string>> unversioned_paths(Store& store,
                                                                 std::string_view name);

} // namespace store
