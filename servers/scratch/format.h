#pragma once

#include "libfs/volume/format.h"

namespace scratch {

// Makes an empty tree that can hold `size` bytes. It uses no device.
volume::Mounted mount(volume::Mount& mount);

} // namespace scratch
