// Checks a store's metadata against its checksums, and its parts against each other.
#pragma once

#include "servers/store/store.h"

namespace store {

// A sentence for each fault. All must be committed. A fault of the index turns the store read-only.
[[nodiscard]] std::vector<std::string> audit(Store& store);

} // namespace store
