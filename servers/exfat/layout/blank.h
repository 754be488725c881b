// Making a volume.
#pragma once

#include "libfs/volume/format.h"

namespace exfat {

// Leaves a device alone that is not blank. The error is a sentence for the user.
[[nodiscard]] std::expected<void, std::string> format_if_blank(block::Device& device,
                                                               const volume::Blank& blank);

} // namespace exfat
