// Tells what a device holds when it is not a FAT volume.
#pragma once

#include <string_view>

#include "servers/fat/device.h"

namespace fat {

// Words that complete "it is ...", or none if the contents are unknown.
[[nodiscard]] std::string_view identify_foreign(Device& device);

[[nodiscard]] bool has_partition_table(ConstBytes first_sector);

// Whether the first and the last MiB, where all common formats keep a header, hold only zeros.
[[nodiscard]] Result<bool> is_blank(Device& device);

} // namespace fat
