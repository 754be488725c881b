// What a mount does about a dirty volume.
#pragma once

#include "servers/fat/store.h"

namespace fat {

// Surveys the volume, and repairs it unless it is damaged or `read_only`. Repaired or not, the
// store then shows the same files. The operator is told the outcome.
void recover(Store& store, Environment& environment, bool read_only);

} // namespace fat
