// A chunk apart from where it lies, which is how one goes from slot to slot or from store to store.
#pragma once

#include "servers/store/tree/branch.h"

namespace store {

struct WholeChunk {
    struct Part {
        std::uint8_t first;
        std::uint8_t last;
        std::uint8_t unwritten;
    };

    std::vector<Part> shape; // in order, and as long as they can be
    std::string bytes;       // of the written blocks, as far as they are before the file's end

    [[nodiscard]] bool is_possible() const;
};

[[nodiscard]] Result<WholeChunk> read_chunk(Branch& branch, Slot slot, Offset file_size);
// To new blocks, in place of what the slot has. It may commit first. See Store::make_room.
[[nodiscard]] Result<void> write_chunk(Branch& branch, Slot slot, WholeChunk chunk,
                                       bool moves = false);

// Fills `bytes` from the start of a chunk on, with zeros for holes.
[[nodiscard]] Result<void> read_blocks(Store& store, const Chunk& chunk, std::span<char> bytes);

constexpr Offset start_of_chunk(Slot slot) {
    return (slot.field - field::chunks_base) * chunk_size;
}
// The last slot that a file can have a chunk in.
constexpr Slot last_chunk_of(Object file) {
    return chunk_slot(file, (fs::max_offset - 1) / chunk_size);
}

} // namespace store
