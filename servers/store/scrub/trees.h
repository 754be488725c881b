// Checks that each version is a tree: its entries, inodes, counts of links and blocks, places,
// texts and orphans. If the objects are too many for the memory, it takes them a share at a time.
#pragma once

#include "servers/store/scrub/faults.h"
#include "servers/store/store.h"

namespace store {

// For each share, it reads the index once for each family of versions, and then the changes between
// its members. So a fault that several have in common is told of the first.
[[nodiscard]] Result<void> check_trees(Store& store, Faults& faults);

// Of a version that is still hidden, and has only objects below its own `objects_end`.
[[nodiscard]] Result<void> check_tree(Store& store, const Version& version, std::string_view name,
                                      Faults& faults);

} // namespace store
