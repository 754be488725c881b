// Blocks of the device, and the names that all of the store uses.
#pragma once

#include <xxhash.h>

#include <string_view>
#include <vector>

#include "libfs/block/device.h"

namespace store {

using fs::Error;
using fs::fail;
using fs::Offset;
using fs::Result;

using Block = std::uint64_t;
constexpr Offset block_size = 4096;

constexpr std::uint64_t blocks_for(Offset bytes) {
    return (bytes + block_size - 1) / block_size;
}

constexpr Offset whole_atoms(Offset bytes) {
    return (bytes + block::atom_size - 1) / block::atom_size * block::atom_size;
}

struct Span {
    Block start = 0;
    std::uint64_t count = 0;

    [[nodiscard]] Block end() const { return start + count; }
    [[nodiscard]] Offset offset() const { return start * block_size; }
    [[nodiscard]] bool contains(const Span& part) const {
        return part.start >= start && part.start <= end() && part.count <= end() - part.start;
    }
};
using Spans = std::vector<Span>;

inline std::uint64_t checksum(std::string_view bytes, std::uint64_t seed = 0) {
    return XXH64(bytes.data(), bytes.size(), seed);
}

// The image may end before the store does.
inline Result<void> read_at(block::Device& device, Offset offset, std::span<char> bytes) {
    if (offset + bytes.size() > device.size()) [[unlikely]] {
        return fail(Error::input_output);
    }
    return device.read(offset, std::as_writable_bytes(bytes));
}

inline Result<void> write_at(block::Device& device, Offset offset, std::string_view bytes) {
    return device.write(offset, std::as_bytes(std::span(bytes)));
}

// Calls `move(offset on the device, offset in the range, length)` for each part of a range of the
// bytes that `spans` hold in turn.
template <typename Move>
Result<void> across(const Spans& spans, Offset offset, Offset length, Move move) {
    Offset done = 0;
    for (const Span& span : spans) {
        const Offset skipped = std::min(offset, span.count * block_size);
        const Offset part = std::min(span.count * block_size - skipped, length - done);
        if (part != 0) {
            TRY(move(span.offset() + skipped, done, part));
        }
        offset -= skipped;
        done += part;
    }
    return {};
}

// Where runs and the manifest get their blocks.
class Room {
public:
    [[nodiscard]] virtual Result<Spans> take_for_index(std::uint64_t count) = 0;
    // They stay as they are until a manifest that doesn't name them is committed.
    virtual void release_from_index(Span span) = 0;

protected:
    ~Room() = default;
};

} // namespace store
