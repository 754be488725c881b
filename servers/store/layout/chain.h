// Bytes of any length in whatever blocks are free: each piece starts with the link to the next.
#pragma once

#include <string>

#include "servers/store/layout/blocks.h"

namespace store {

struct Link {
    Block start = 0;
    std::uint64_t bytes = 0; // 0 ends the chain
    std::uint64_t checksum = 0;
};

constexpr std::size_t most_chain_bytes = std::size_t{16} << 20;

struct Chain {
    std::string bytes;
    Spans spans;
};

// Enough even if no two of them are neighbours.
constexpr std::uint64_t blocks_for_chain(std::size_t bytes) {
    return bytes / (block_size - sizeof(Link)) + 1;
}

// `spans` has blocks_for_chain() blocks. Some may stay unused, and read_chain() leaves those out.
[[nodiscard]] Result<Link> write_chain(block::Device& device, const Spans& spans,
                                       std::string_view bytes);
[[nodiscard]] Result<Chain> read_chain(block::Device& device, Span heap, Link link);

} // namespace store
