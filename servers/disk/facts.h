// What the server tells operators of the machine's disks: see docs/internals/media.md.
#pragma once

#include "libfs/common/result.h"
#include "libfs/server/options.h"
#include "servers/disk/drivers.h"

namespace disk {

// Each disk of the server's bus. Says why if it fails.
[[nodiscard]] fs::Result<void> tell_present(const fs::Options& options);

// The one that it drives. `image_bytes` is its size if QEMU's device is longer, and otherwise 0.
void tell_found(const fs::Options& options, const Found& found, fs::Offset image_bytes);

} // namespace disk
