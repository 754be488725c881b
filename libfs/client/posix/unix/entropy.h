#pragma once

#include "libfs/client/posix/errors.h"

namespace posix {

// Fills the buffer from the processor's generator, which QEMU feeds from the host's. ENOSYS if
// there is none, and EIO if it is broken: nothing weaker takes its place.
[[nodiscard]] Result<std::size_t> read_entropy(fs::Bytes buffer);

} // namespace posix
