// Where the blocks of a file are: in a tree of extents, or behind indirect blocks.
//
// With bigalloc, the blocks of one cluster of a file lie in one cluster of the device, which the
// file owns as long as any of them is mapped.
//
// Each change is one step, which takes a few dozen blocks of a transaction at most and leaves a
// sound file. It either fails before it changes anything, or goes through Health::vital.
#pragma once

#include "servers/ext/inodes/node.h"
#include "servers/ext/storage/blocks.h"

namespace ext {

class Store;

class Map {
public:
    static constexpr Block end_of_extents = UINT32_MAX;

    explicit Map(Store& store) : store_(store) {}

    // Gives a node that has nothing in i_block an empty map.
    void start(Node& node) const;
    // The first block that such a map can't have.
    [[nodiscard]] Block limit(bool has_extents) const;

    // The run that `logical` is in. It covers none of the volume's own metadata.
    [[nodiscard]] Result<Run> find(Node& node, Block logical) {
        return node.latest.contains(logical) ? node.latest : look_up(node, logical);
    }
    // All of a file that has no holes. `map_blocks` gets the blocks of the map itself.
    [[nodiscard]] Result<std::vector<Run>> find_all(Node& node, std::set<Block>& map_blocks);
    // Like find(), and adds the blocks of the map that lead there.
    [[nodiscard]] Result<Run> trace(Node& node, Block logical, std::set<Block>& map_blocks);

    // Storage for the start of `hole`, or no_space. It stays free until claim(), which must come
    // before any other change unless the clusters are set aside. `goal` is the block that it should
    // start at, and by default follows the block before the hole.
    [[nodiscard]] Result<Run> plan(Node& node, Run hole, Block goal = 0,
                                   bool may_use_spare = false);
    [[nodiscard]] Result<void> claim(Node& node, Run run);
    // A new block of metadata, all zeros.
    [[nodiscard]] Result<Buffer*> add_block(Node& node, Block logical, Role role);

    // Whether a run can be cut in three.
    [[nodiscard]] bool can_split() const;
    // Of a part of an unwritten run.
    [[nodiscard]] Result<void> mark_written(Node& node, Run part);
    // Frees some blocks from `first` on, but none from `end` on. Gives where to go on.
    [[nodiscard]] Result<Block> remove_some(Node& node, Block first, Block end);

private:
    class Edit;

    [[nodiscard]] Result<Run> look_up(Node& node, Block logical);
    // A block of the map. Its role is `unchecked` if the caller has yet to check it.
    [[nodiscard]] Result<Buffer*> map_block(const Node& node, Block number, Role role);
    // Where a block would lie in a cluster that the file owns already, or 0.
    [[nodiscard]] Result<Block> implied_place(Node& node, Block logical);
    [[nodiscard]] Result<void> release(Node& node, Run run);
    void count(Node& node, std::int64_t clusters);

    // extents.cc
    struct Path;
    [[nodiscard]] Result<void> descend(Node& node, Block logical, Path& path);
    [[nodiscard]] Result<Run> find_extent(Node& node, Block logical);
    [[nodiscard]] Result<void> mend_keys(Node& node, Block logical);
    [[nodiscard]] Result<void> add_extent(Node& node, Run run);
    [[nodiscard]] Result<void> replace_extent(Node& node, Run old, Run run);
    [[nodiscard]] Result<void> cut_extent(Node& node, Run whole, Run part);

    // pointers.cc
    struct Chain;
    [[nodiscard]] Result<Chain> follow(Node& node, Block logical, bool extends);
    [[nodiscard]] Result<Run> find_pointers(Node& node, Block logical);
    [[nodiscard]] Result<void> add_pointers(Node& node, Run run);
    [[nodiscard]] Result<void> clear_pointers(Node& node, Run run);

    Store& store_;
    std::set<Block>* visited_ = nullptr;
};

} // namespace ext
