// Which clusters of the file hold the image's own structures. It is found without reading an L2
// table, so it is cheap enough for every image, and no entry can then pass such a cluster off as
// the disk's.
#pragma once

#include "servers/qcow2/header.h"

namespace qcow2 {

struct Inventory {
    struct Part {
        Extent range;
        std::uint32_t uses = 1; // by L1 tables
        bool is_l2_table = false;
        bool is_active = false; // the disk's own L1 table names it, and not only snapshots'
        bool is_sole = true;    // it is claimed to have no other use
    };

    std::vector<Part> parts;             // in order, and apart. What overlapped is no table
    std::vector<Offset> refcount_blocks; // the refcount table, up to its last entry
    std::vector<Offset> tracking_flags;  // of the bitmaps that claim to know all changes
    std::string problem;                 // the first that was met. What it concerns is left out

    // The first part that has a byte of the range, or null.
    [[nodiscard]] const Part* find(Extent range) const;
};

[[nodiscard]] Explained<Inventory> take_inventory(File& file, const Header& header);

// Marks those bitmaps as out of date, in the way that a QEMU which was killed leaves them.
[[nodiscard]] Result<void> outdate_bitmaps(File& file, const Inventory& inventory);

} // namespace qcow2
