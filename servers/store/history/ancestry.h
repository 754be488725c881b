// The way from an entry up to the top of its version.
#pragma once

#include "servers/store/tree/branch.h"

namespace store {

struct Named {
    Slot slot;
    Inode inode;
    std::string name;
};

[[nodiscard]] Result<std::optional<Named>> named_at(Branch& branch, Slot slot);
// A file of `holder`, and then the directories of `branch` above it, without the top.
[[nodiscard]] Result<std::vector<Named>> ancestry_of(Branch& holder, Slot file, Branch& branch);
// From "/".
[[nodiscard]] std::string path_of(std::span<const Named> ancestry);

} // namespace store
