// Checks the store's own records against those of all versions: the free map against the blocks of
// files, and the changes against the records. It reads the index once, in constant memory.
#pragma once

#include "servers/store/scrub/faults.h"
#include "servers/store/store.h"

namespace store {

[[nodiscard]] Result<void> check_ledger(Store& store, Faults& faults);

} // namespace store
