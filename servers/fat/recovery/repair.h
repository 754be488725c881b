// What happens to a volume before its first change.
//
// A repair frees and erases only what this server can show that it left: the volume is signed
// (marks.h), and nothing in it is unlike the leftovers of write_back.h. Any other dirty volume
// keeps all that it has, and its dirty mark, for fsck.fat to judge. It can still be changed.
#pragma once

#include "servers/fat/store.h"

namespace fat {

// For a dirty volume, at its mount. It tells the user what became of it.
void recover(Store& store, Environment& environment, bool read_only);

// Makes a sound volume ready for WriteBack::begin_change.
[[nodiscard]] Result<void> start_changing(Store& store);

} // namespace fat
