// Making a volume.
#pragma once

#include "servers/ext/layout/library.h"

namespace ext {

// Does nothing unless the device is blank.
[[nodiscard]] Explained<void> format_if_blank(Device& device, const volume::Blank& blank, Time now);

} // namespace ext
