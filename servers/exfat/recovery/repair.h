// What follows from the survey: whether the volume may be changed, and whether it is ours to
// repair.
//
// A dirty volume is repaired only if it is sound and signed, and has no more lost clusters than its
// allowance (marks.h). On any other, only a half-done move is finished, since its marks prove it
// ours. A repair goes through WriteBack, so a cut during it leaves only such states again.
#pragma once

#include "servers/exfat/store.h"

namespace exfat {

// At the mount of a dirty volume.
void recover(Store& store, bool read_only);

// Before the first change, and the first after each WriteBack::stop.
[[nodiscard]] Result<void> start_changing(Store& store);

} // namespace exfat
