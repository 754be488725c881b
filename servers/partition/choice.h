// Which bytes of a disk the user means.
#pragma once

#include <optional>

#include "servers/partition/table.h"

namespace partition {

struct Choice {
    Explained<Extent> bytes; // inside the disk, and apart from the table and other partitions
    std::vector<std::string> warnings;
};

// `block_size` is the disk's, which an image in it need not have been made for.
[[nodiscard]] Choice choose(Disk& disk, Offset block_size, std::optional<std::uint64_t> number);

} // namespace partition
