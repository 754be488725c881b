#pragma once

#include "libfs/volume/format.h"

namespace tar {

// Reads every header of the archive, since it has no index.
volume::Mounted mount(volume::Mount& mount);

} // namespace tar
