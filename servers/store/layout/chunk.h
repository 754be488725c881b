// Where one MiB of a file lies.
//
// A block never moves to another chunk, nor within its own. So all who share a block have it in
// their records of one slot, and it is free once none of those has it: nothing counts references.
#pragma once

#include <bitset>
#include <optional>

#include "servers/store/layout/blocks.h"
#include "servers/store/layout/keys.h"
#include "servers/store/layout/packing.h"

namespace store {

constexpr unsigned chunk_blocks = 256;
constexpr Offset chunk_size = chunk_blocks * block_size;

using BlockSet = std::bitset<chunk_blocks>;

constexpr Slot chunk_slot(Object file, std::uint64_t number) {
    return {file, field::chunks_base + number};
}

// Blocks that follow each other both in the chunk and on the device.
struct Stretch {
    Block at : 47;
    std::uint64_t unwritten : 1; // allocated, but they read as zeros
    std::uint64_t first : 8;
    std::uint64_t last : 8;

    static Stretch of(unsigned first, Span span, bool unwritten = false) {
        return {span.start, unwritten, first, first + span.count - 1};
    }
    [[nodiscard]] unsigned start() const { return first; }
    [[nodiscard]] unsigned end() const { return last + 1U; }
    [[nodiscard]] Block block(unsigned index) const { return Block{at} + index - start(); }
    [[nodiscard]] Span span() const { return {at, end() - start()}; }
    [[nodiscard]] Stretch part(unsigned from, unsigned to) const {
        return of(from, {block(from), to - from}, unwritten != 0);
    }
};

class Chunk {
public:
    // Nothing if the value is impossible.
    [[nodiscard]] static std::optional<Chunk> unpack(std::string_view value, Span heap);
    [[nodiscard]] std::string_view pack() const { return bytes_of_all(stretches_); }

    [[nodiscard]] static BlockSet bits(unsigned start, unsigned end) {
        return ~BlockSet() >> (chunk_blocks - (end - start)) << start;
    }

    [[nodiscard]] const std::vector<Stretch>& stretches() const { return stretches_; }
    [[nodiscard]] std::uint64_t count_blocks() const;
    // The block behind the last that is written, or else 0.
    [[nodiscard]] unsigned written_end() const;
    // The stretch that has the block, or else the next. It may be null.
    [[nodiscard]] const Stretch* from(unsigned index) const;
    // The blocks that `other` has too.
    [[nodiscard]] BlockSet common(const Chunk& other) const;
    // Where all of its blocks lie, apart from `kept`.
    [[nodiscard]] Spans without(const BlockSet& kept) const;

    // Takes [start, end) out, and gives it.
    Chunk cut(unsigned start, unsigned end);
    // Its place must be a hole.
    void insert(Stretch stretch);

private:
    std::vector<Stretch> stretches_; // in order
};

} // namespace store
