// Counts the uses of every cluster, and compares that with the refcounts. Nothing is written to an
// image that fails this, so a writer can believe the refcounts and the "sole" flags: a wrong one
// would have it overwrite a snapshot, a table, or another part of the disk.
#pragma once

#include "servers/qcow2/inventory.h"

namespace qcow2 {

// More stay unused until the next start.
constexpr std::size_t max_free_runs = 1 << 16;

struct Census {
    std::string problem;       // why the image must not be written, if there is a reason
    bool needs_repair = false; // it has leaked clusters, or lazy refcounts that are out of date
    Offset end = 0;            // of the last cluster in use
    std::vector<Extent> free;  // before that, once it is repaired
};

// With `repairs` it corrects the refcounts, which is safe in any order. Use that only on an image
// in which no problem was found.
[[nodiscard]] Result<Census> take_census(File& file, const Header& header,
                                         const Inventory& inventory, bool repairs);

} // namespace qcow2
