// The names in directories. libext2fs hashes them and checks their blocks' sums, but its own lookup
// and unlink read a whole directory each time, so the blocks are searched and changed here.
//
// A directory lies in its inode (inline_data), in plain blocks, or in blocks under an index by hash
// (htree). Where the volume has indexes, a directory gets one when its first block is full.
//
// An entry of a plain directory never moves, so a listing's position is its offset. An index moves
// entries, so a directory that has one, or may get one, is listed in the order of hashes.
#pragma once

#include <functional>

#include "servers/ext/directories/entries.h"
#include "servers/ext/inodes/node.h"
#include "servers/ext/storage/blocks.h"

namespace ext {

class Store;

class Directories {
public:
    // Takes an entry and the position behind it, and says whether to go on.
    using Take = std::function<bool(const Naming&, std::uint64_t)>;

    explicit Directories(Store& store);

    // 0 if the name is free. It may be "..".
    [[nodiscard]] Result<Number> find(Node& directory, std::string_view name);
    // Blocks that can't be read are passed over, and give an error at the end.
    [[nodiscard]] Result<void> list(Node& directory, std::uint64_t position, const Take& take);
    // The same by offsets, which is quicker, but they hold only until the next change.
    [[nodiscard]] Result<void> scan(Node& directory, Offset position, const Take& take);

    // Gives a new directory its first block.
    [[nodiscard]] Result<void> start(Node& directory, const Node& parent);
    // If this fails, the directory has the names that it had.
    [[nodiscard]] Result<void> add(Node& directory, std::string_view name, const Node& node);
    // Has a name stand for another node, or for none. It takes no space.
    [[nodiscard]] Result<void> point(Node& directory, std::string_view name, const Node* node);

private:
    // A block, or what an inline directory would have in one.
    struct Page {
        Entries entries;
        Block logical;
        Buffer* buffer; // null if inline
    };
    struct Found {
        Page page;
        Entry* entry;
    };
    using Search = Result<std::optional<Found>>;

    [[nodiscard]] Block count_blocks(const Node& directory) const;
    [[nodiscard]] Result<Block> skip_holes(Node& directory, Block logical);
    [[nodiscard]] Naming naming_of(std::string_view name, const Node& node) const;
    [[nodiscard]] Result<Page> read(Node& directory, Block logical);
    [[nodiscard]] Result<Page> read_inline(Node& directory);
    [[nodiscard]] Result<Page> grow(Node& directory);
    [[nodiscard]] bool try_to_add(const Page& page, const Naming& naming);

    [[nodiscard]] Search search(Node& directory, std::string_view name);
    [[nodiscard]] Search search_block(Node& directory, Block logical, std::string_view name);
    [[nodiscard]] Search search_plain(Node& directory, std::string_view name);
    [[nodiscard]] NameTable& table_of(Node& directory);
    void weigh(NameTable& table);
    [[nodiscard]] Result<void> add_plain(Node& directory, const Naming& naming);
    [[nodiscard]] Result<void> leave_inline(Node& directory);
    [[nodiscard]] Result<void> point_inline(Node& directory, const Found& found);

    // index.cc
    struct Branch;
    struct Cursor;
    struct Hashed;
    [[nodiscard]] bool has_index(const Node& directory) const;
    [[nodiscard]] std::uint32_t hash(std::string_view name, std::uint8_t version) const;
    [[nodiscard]] std::unexpected<Error> distrust_index(Node& directory);
    [[nodiscard]] Result<Branch> read_branch(Node& directory, Block logical);
    [[nodiscard]] Result<Cursor> open_index(Node& directory);
    [[nodiscard]] Result<void> descend(Node& directory, Cursor& cursor,
                                       std::optional<std::uint32_t> sought);
    [[nodiscard]] Result<void> advance(Node& directory, Cursor& cursor);
    [[nodiscard]] Search search_index(Node& directory, std::string_view name);
    void gather(const Entries& entries, std::uint8_t version, Hashed& hashed) const;
    [[nodiscard]] Result<void> list_by_hash(Node& directory, std::uint64_t position,
                                            const Take& take);
    [[nodiscard]] Result<void> start_index(Node& directory);
    [[nodiscard]] Result<void> add_indexed(Node& directory, const Naming& naming);
    [[nodiscard]] Result<void> make_room(Node& directory, const Cursor& cursor, std::size_t needed);
    [[nodiscard]] Result<void> split_branch(Node& directory, const Cursor& cursor);
    [[nodiscard]] Result<void> hang(Node& directory, const Cursor& cursor, std::size_t level,
                                    std::uint32_t first_hash, Block child);

    Store& store_;
    const std::size_t tail_; // of each block that holds names
    const bool makes_indexes_;
    std::vector<std::byte> inline_page_;
};

} // namespace ext
