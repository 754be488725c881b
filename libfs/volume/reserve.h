// Storage behind a file's end, which an appender fills on the device without a call to the format.
// It is how the host of a mount makes a file grow. reserves.cc has the library's part.
#pragma once

#include <vector>

#include "libfs/volume/environment.h"

namespace volume {

// The format's part: see Format::reserve. While it lasts, the file's bytes and size get no other
// call, but its names and attributes may change, and the volume may commit. A power cut must leave
// the file no longer than the last take_in() made it, and the storage such that it can be freed.
class Reserve {
public:
    virtual ~Reserve() = default;

    // The bytes up to `size` have been written to the device, but not flushed. They become the
    // file's.
    [[nodiscard]] virtual Result<void> take_in(Offset size) = 0;
    // The last call. It frees what was reserved and not taken in.
    [[nodiscard]] virtual Result<void> release() = 0;
};

// Whoever fills it. Only the device's own server may speak for that, since a false length would
// show what the storage held before.
class Appender {
public:
    virtual ~Appender() = default;

    // Lets it write the file's bytes from `start` on, which lie at `extents` of the device.
    [[nodiscard]] virtual Result<void> begin(Offset start, const std::vector<Extent>& extents) = 0;
    // The offset up to which it has written them all. With `stops`, it writes no more.
    [[nodiscard]] virtual Result<Offset> measure(bool stops) = 0;
};

} // namespace volume
