#pragma once

#include "libfs/volume/format.h"

namespace store {

// Opens the branch or snapshot that the key `branch` names, or else `main`.
[[nodiscard]] volume::Mounted mount(volume::Mount& mount);

} // namespace store
