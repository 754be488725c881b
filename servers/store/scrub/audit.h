// Checks a store's metadata against its checksums, and its parts against each other.
#pragma once

#include "servers/store/store.h"

namespace store {

// A sentence for each fault. All must be committed. It reads each run twice, in constant memory.
[[nodiscard]] std::vector<std::string> audit(Store& store);

} // namespace store
