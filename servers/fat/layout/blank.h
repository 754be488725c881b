// Makes an empty volume.
#pragma once

#include <expected>
#include <string>

#include "servers/fat/device.h"

namespace fat {

// Formats a blank device, and leaves any other as it is. The type follows from the size: FAT12
// up to 16 MiB, FAT16 below 512 MiB, else FAT32. The data area starts on a page boundary.
// The error is a sentence for the user.
[[nodiscard]] std::expected<void, std::string> format_if_blank(Device& device,
                                                               std::uint32_t serial);

} // namespace fat
