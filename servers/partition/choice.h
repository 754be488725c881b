// What a disk holds, and which of its bytes the user means.
#pragma once

#include <optional>

#include "libfs/block/signatures.h"
#include "servers/partition/table.h"

namespace partition {

struct Wish {
    std::optional<std::uint64_t> number;
    std::vector<std::string_view> types;       // without a number: the one that such a server opens
    std::vector<std::string_view> preferred{}; // these types go before the others
};

// A partition, or all of a disk that has no table.
struct Volume {
    std::optional<unsigned> number;
    Extent bytes;
    block::Contents contents;
    bool chosen = false;
    std::string flaw{}; // why it could not be chosen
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

// Takes all of the disk, and looks for no table.
[[nodiscard]] Choice choose_whole(Device& disk, const block::Signatures& signatures);

} // namespace partition
