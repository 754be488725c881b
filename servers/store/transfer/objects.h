// The objects in which a version travels. docs/internals/store-transfer.md has their format.
#pragma once

#include <array>
#include <optional>

#include "servers/store/history/refusal.h"
#include "servers/store/history/whole_chunk.h"

namespace store {

using Hash = std::array<char, 32>;

constexpr std::size_t most_object_bytes = chunk_size + (64 << 10);
constexpr std::size_t most_inline_bytes = 8 << 10;
constexpr std::uint8_t most_height = 32;

// The object that stands for a whole version.
struct Cover {
    Hash top;
    Version::Kind kind;
    Seed seed;
    Object objects_end;
    Traits traits;
};

// A record, if its height is 0, or else all that lies beneath a node of the level one less.
struct Item {
    Slot slot; // the first, if there are several
    std::uint8_t height = 0;
    std::optional<Hash> link{}; // to that node, or to a chunk's bytes
    std::string value{};

    bool operator==(const Item&) const = default;
};

[[nodiscard]] std::string pack_cover(const Cover& cover);
[[nodiscard]] std::string pack_node(const std::vector<Item>& items);
[[nodiscard]] std::string pack_data(std::string_view bytes);
[[nodiscard]] std::string pack_chunk(const WholeChunk& chunk);

[[nodiscard]] Told<Cover> unpack_cover(std::string_view object);
// There is at least one item, and they are in order.
[[nodiscard]] Told<std::vector<Item>> unpack_node(std::string_view object);
[[nodiscard]] Told<std::string_view> unpack_data(std::string_view object);
// `linked` are the bytes that the item has a link to.
[[nodiscard]] Told<WholeChunk> unpack_chunk(const Item& item, std::string_view linked);

// For an object that has the right hash, but that no store would make.
[[nodiscard]] std::unexpected<Refusal> malformed(std::string_view what);

} // namespace store
