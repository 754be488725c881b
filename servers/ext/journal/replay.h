// What a journal holds that may not have reached its place.
#pragma once

#include <vector>

#include "servers/ext/layout/library.h"

namespace ext {

// The latest committed version of a block.
struct Copy {
    Block target;
    Block at;               // on the device
    std::uint32_t order;    // in the log
    std::uint32_t age;      // its transaction's, counted from the log's first
    std::uint32_t checksum; // as its tag states it
    bool is_escaped;
    bool is_spoilt; // it fails that checksum, so the block can't be read
};

struct Replay {
    std::size_t block_size = 1;
    std::vector<Copy> copies; // in the order of their targets
    std::string damage;       // why the log can't be replayed in full, if so

    // The first copy of a block that is not before `block`, or null.
    [[nodiscard]] const Copy* from(Block block) const;
    [[nodiscard]] Result<void> read(Device& device, Offset offset, Bytes bytes) const;
    // Writes each copy to its place, durably.
    [[nodiscard]] Result<void> apply(Device& device) const;
};

} // namespace ext
