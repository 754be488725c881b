// What is left of a FAT volume, for libfs/volume/dos/salvage.h.
#pragma once

#include "libfs/volume/format.h"

namespace fat {

[[nodiscard]] volume::Mounted mount_remains(volume::Mount& mount);

} // namespace fat
