// The table that `baklava create` asks for: one partition, from 1 MiB on. The host gives these
// keys:
//
//   new_table                       "mbr" or "gpt"
//   identifiers                     32 random bytes in hex, for the disk and the partition
//   types.N.mbr, types.N.gpt        a partition's type; the GUID is in hex, as it is stored
//   types.N.at, types.N.text        and the text that the partition must then have, if any
#pragma once

#include "libfs/server/options.h"
#include "servers/partition/table.h"

namespace partition {

// Where the partition will be.
[[nodiscard]] Explained<Extent> plan_partition(const fs::Options& keys, Offset disk_size);

// It comes after the volume has been made, since the partition gets the first type that fits that.
[[nodiscard]] fs::Result<void> write_new_table(const fs::Options& keys, Device& disk,
                                               Extent partition);

} // namespace partition
