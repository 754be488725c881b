// An inode in memory.
#pragma once

#include <set>

#include "libfs/volume/hash_index.h"
#include "servers/ext/storage/spans.h"

namespace ext {

// For a directory of several blocks that has no index on the device.
struct NameTable {
    volume::HashIndex blocks;  // by fs::hash_name
    std::set<Block> with_gaps; // a name was removed from each
    Block first_open = 0;      // other blocks before it are taken to be full
    std::size_t weighed = 0;
    bool is_whole = false;
};

struct Node : volume::Node {
    // Only as much as the inode has is in use: see Inodes::fixed_size.
    ext2_inode_large inode{};
    Node* chain = nullptr;
    Run latest;                                // the last answer of its map
    const std::vector<Run>* reserve = nullptr; // storage behind its end that is not mapped yet
    std::unique_ptr<NameTable> names;
    Node* next_orphan = nullptr;
    Node* previous_orphan = nullptr;
    std::uint32_t changed_index = 0; // from 1, while the table's block has an older version
    bool was_shortened = false;      // since the last commit, to within a cluster
    bool has_dirty_tail = false;     // a reserve has left old bytes behind its end, in its block
    bool has_target_block = false;   // it is a link, however short, that is not in i_block
    bool has_inner_attributes = false;
    bool has_bad_index = false;
    bool has_lost_entries = false;

    [[nodiscard]] Number id() const { return static_cast<Number>(number); }
    [[nodiscard]] ext2_inode* small() { return EXT2_INODE(&inode); }
    [[nodiscard]] bool has(std::uint32_t flags) const { return (inode.i_flags & flags) != 0; }
    [[nodiscard]] bool is_inline() const { return has(EXT4_INLINE_DATA_FL); }
    [[nodiscard]] Offset size() const { return Offset{inode.i_size_high} << 32 | inode.i_size; }
    // Whether i_block maps blocks, and is not bytes, a link's target or a device's number.
    [[nodiscard]] bool has_map() const {
        return !is_inline() && (is_file() || is_directory() || has_target_block ||
                                (is_link() && size() >= sizeof inode.i_block));
    }
};

[[nodiscard]] inline Node& own(volume::Node& node) {
    return static_cast<Node&>(node);
}
[[nodiscard]] inline const Node& own(const volume::Node& node) {
    return static_cast<const Node&>(node);
}

} // namespace ext
