// What a first sector says of the volume that it starts. Judging the volume is left to its server.
#pragma once

#include "servers/partition/table.h"

namespace partition {

struct Contents {
    enum class Kind : std::uint8_t { unknown, fat, luks, other_volume };

    Kind kind = Kind::unknown;
    Offset size = 0;         // of a FAT volume
    std::string label;       // of a FAT volume, if it has one
    std::string_view format; // the name of any other
};

[[nodiscard]] Contents contents_of(const Record& first);

} // namespace partition
