// Giving back the guest's memory that a key derivation used and wiped, which can be a gigabyte.
#pragma once

#include "host/proxy/system/process.h"

namespace proxy {

// Frees stretches that hold only zeros, if much is in use. They still read as zeros. `emulator` is
// paused meanwhile.
void release_zeros(const Descriptor& memory, const Process& emulator);

} // namespace proxy
