// What a disk holds, and which of its bytes the user means.
#pragma once

#include <optional>

#include "libfs/block/signatures.h"
#include "servers/partition/table.h"

namespace partition {

struct Wish {
    std::optional<std::uint64_t> number;
    std::vector<std::string_view> types; // without a number: the one that such a server opens
};

// A partition, or all of a disk that has no table.
struct Volume {
    std::optional<unsigned> number;
    Extent bytes;
    block::Contents contents; // its label is the GPT's name for the partition, if it has no other
    bool chosen = false;
};

struct Choice {
    Explained<Extent> bytes; // inside the disk, and apart from the table and other partitions
    std::vector<Volume> volumes{};
    std::vector<std::string> warnings{}; // damage that was got around
    std::string remark{};                // which of several partitions it took
    bool has_read_table = true;          // or has found that there is none
};

// `block_size` is the disk's, which an image in it need not have been made for.
[[nodiscard]] Choice choose(Device& disk, Offset block_size, const block::Signatures& signatures,
                            const Wish& wish);

} // namespace partition
