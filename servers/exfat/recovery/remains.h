// What is left of an exFAT volume, for libfs/volume/dos/salvage.h.
#pragma once

#include "libfs/volume/format.h"

namespace exfat {

[[nodiscard]] volume::Mounted mount_remains(volume::Mount& mount);

} // namespace exfat
