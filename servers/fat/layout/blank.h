// Makes an empty volume.
#pragma once

#include "libfs/volume/dos/calendar.h"
#include "libfs/volume/format.h"
#include "servers/fat/device.h"

namespace fat {

// Formats a blank device, and leaves any other as it is. Without a variant, the type follows from
// the size: FAT12 up to 16 MiB, FAT16 below 512 MiB, else FAT32. The data area starts on a page
// boundary. The error is a sentence for the user.
[[nodiscard]] std::expected<void, std::string>
format_if_blank(Device& device, const volume::Blank& blank, Stamp now);

} // namespace fat
