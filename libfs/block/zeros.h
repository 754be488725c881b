// Zeros that may be there already.
#pragma once

#include "libfs/block/device.h"

namespace block {

[[nodiscard]] bool is_all_zeros(fs::ConstBytes bytes);

// Like write_zeros, but leaves alone what reads as zeros, so that a sparse file stays sparse.
[[nodiscard]] fs::Result<void> make_zero(Device& device, fs::Offset offset, fs::Offset length);

} // namespace block
