// What both kinds of map share: placing blocks, and counting them.
#include "servers/ext/store.h"

namespace ext {
namespace {

constexpr Block most_pointer_blocks = 16; // in one step
constexpr Block most_gap = 2048;

} // namespace

void Map::start(Node& node) const {
    if (ext2fs_has_feature_extents(&store_.super) != 0) {
        node.inode.i_flags |= EXT4_EXTENTS_FL;
        const ext3_extent_header empty{.eh_magic = EXT3_EXT_MAGIC, .eh_max = 4};
        std::memcpy(node.inode.i_block, &empty, sizeof empty);
    }
    node.latest = {};
}

Block Map::limit(bool has_extents) const {
    const Block fan = store_.block_size / 4;
    const Block reach =
        has_extents ? end_of_extents : EXT2_NDIR_BLOCKS + fan * (1 + fan * (1 + fan));
    // Without huge_file, an inode counts sectors in 32 bits, with those of its map.
    const Block counted = (Block{UINT32_MAX} * 512 >> store_.block_bits) / 32 * 31;
    return std::min(reach, ext2fs_has_feature_huge_file(&store_.super) ? end_of_extents : counted);
}

Result<Run> Map::look_up(Node& node, Block logical) {
    const bool has_extents = node.has(EXT4_EXTENTS_FL);
    const Run run = TRY(has_extents ? find_extent(node, logical) : find_pointers(node, logical));
    if (!run.is_hole() && (!store_.may_be_owned({run.at, run.count}) ||
                           store_.survey.disputes(node, {run.at, run.count}) ||
                           ((run.at - run.first) & store_.cluster_mask) != 0 ||
                           (!has_extents && store_.cluster_mask))) {
        return store_.damage("inode", node.id(), "claims blocks that can't be a file's");
    }
    return node.latest = run;
}

Result<Run> Map::trace(Node& node, Block logical, std::set<Block>& map_blocks) {
    visited_ = &map_blocks;
    const Result<Run> run = look_up(node, logical);
    visited_ = nullptr;
    return run;
}

Result<std::vector<Run>> Map::find_all(Node& node, std::set<Block>& map_blocks) {
    std::vector<Run> runs;
    const Block end = std::min(node.size() >> store_.block_bits, store_.end);
    const std::size_t most_runs = store_.environment.free_memory() / 8 / sizeof(Run);
    for (Block logical = 0; logical < end; logical = runs.back().end()) {
        const Run run = TRY(trace(node, logical, map_blocks));
        if (!run.is_stored() || runs.size() == most_runs) {
            return store_.damage("inode", node.id(), "has a hole, or too many pieces");
        }
        runs.push_back(run.from(logical, end));
    }
    return runs;
}

Result<Buffer*> Map::map_block(const Node& node, Block number, Role role) {
    if (!store_.may_be_owned({number, 1}) || store_.survey.disputes(node, {number, 1})) {
        return store_.damage("inode", node.id(), "claims blocks that can't be a file's");
    }
    Buffer* buffer = TRY(store_.blocks.get(number));
    if (buffer->role != Role::unchecked && (buffer->role != role || buffer->owner != node.id())) {
        return store_.damage("block", number, "has two owners");
    }
    if (visited_ != nullptr) {
        visited_->insert(number);
    }
    return buffer;
}

Result<Block> Map::implied_place(Node& node, Block logical) {
    const Block mask = store_.cluster_mask;
    for (Block block = logical & ~mask; mask != 0 && block <= (logical | mask);) {
        const Run run = TRY(find(node, block));
        if (!run.is_hole()) {
            return run.at + logical - run.first;
        }
        block = run.end();
    }
    return 0;
}

Result<Run> Map::plan(Node& node, Run hole, Block goal, bool may_use_spare) {
    const Block mask = store_.cluster_mask;
    Groups& groups = store_.groups;
    if (const Block at = TRY(implied_place(node, hole.first)); at != 0) {
        const Run rest{hole.first, std::min(hole.count, mask + 1 - (hole.first & mask)), at};
        return can_split() ? Result<Run>(rest) : fail(Error::no_space);
    }
    if (may_use_spare ? !can_split() : groups.usable() == 0) {
        return fail(Error::no_space);
    }
    const Block most = node.has(EXT4_EXTENTS_FL) ? EXT_UNINIT_MAX_LEN
                                                 : most_pointer_blocks * store_.block_size / 4;
    Block end = hole.first + std::min(hole.count, most);
    if (TRY(implied_place(node, end - 1)) != 0) {
        end = (end - 1) & ~mask;
    }
    if (goal == 0 && hole.first != 0) {
        const Run before = TRY(find(node, hole.first - 1));
        goal = before.is_hole() ? 0 : before.at + hole.first - before.first;
    }
    // A file that has lost its goal to another gets room to grow, so that two which grow in turn
    // don't take every other block.
    const Block own_clusters = hole.first >> store_.cluster_bits;
    const Block gap = goal != 0 && node.is_file() && own_clusters >= 8 ? own_clusters : 0;
    const Block wanted = store_.clusters_of({hole.first, end - hole.first}).count;
    const Span found =
        TRY(groups.find(goal >> store_.cluster_bits, std::clamp<Block>(groups.usable(), 1, wanted),
                        std::min(gap, most_gap)));
    const Span blocks = store_.blocks_of(found);
    const Block within = hole.first & mask;
    return Run{hole.first, std::min(end - hole.first, blocks.count - within),
               blocks.first + within};
}

void Map::count(Node& node, std::int64_t clusters) {
    store_.inodes.change(node);
    if (clusters >= 0) {
        ext2fs_iblk_add_blocks(store_.library.get(), node.small(), clusters);
    } else {
        ext2fs_iblk_sub_blocks(store_.library.get(), node.small(), -clusters);
    }
}

Result<void> Map::claim(Node& node, Run run) {
    Span clusters = store_.clusters_of({run.at, run.count});
    if (TRY(implied_place(node, run.first)) != 0) {
        clusters = {clusters.first + 1, clusters.count - 1};
    }
    TRY(store_.groups.take(clusters));
    count(node, static_cast<std::int64_t>(clusters.count));
    return store_.health.vital(node.has(EXT4_EXTENTS_FL) ? add_extent(node, run)
                                                         : add_pointers(node, run));
}

Result<Buffer*> Map::add_block(Node& node, Block logical, Role role) {
    if (!TRY(find(node, logical)).is_hole()) {
        return store_.damage("inode", node.id(), "has blocks behind its end");
    }
    const Run run = TRY(plan(node, {logical, 1}));
    TRY(claim(node, run));
    return &store_.blocks.make(run.at, role, node.id());
}

bool Map::can_split() const {
    return store_.groups.available() >= Groups::spare / 2;
}

Result<void> Map::mark_written(Node& node, Run part) {
    const Run whole = TRY(find(node, part.first));
    part.unwritten = false;
    if (part.count == whole.count && !can_split()) {
        return store_.health.vital(replace_extent(node, whole, part));
    }
    TRY(store_.health.vital(cut_extent(node, whole, part)));
    return store_.health.vital(add_extent(node, part));
}

// The run is no longer in the map.
Result<void> Map::release(Node& node, Run run) {
    for (Block index = 0; !node.is_file() && index < run.count; ++index) {
        store_.blocks.forget(run.at + index);
    }
    const Span clusters = store_.clusters_of({run.at, run.count});
    const Block first = clusters.first + (TRY(implied_place(node, run.first)) != 0 ? 1 : 0);
    const Block end = clusters.end() - (TRY(implied_place(node, run.end() - 1)) != 0 ? 1 : 0);
    if (first >= end) {
        return {};
    }
    count(node, -static_cast<std::int64_t>(end - first));
    return store_.groups.retire({first, end - first});
}

Result<Block> Map::remove_some(Node& node, Block first, Block end) {
    const bool has_extents = node.has(EXT4_EXTENTS_FL);
    const Run whole = TRY(find(node, first));
    if (whole.is_hole()) {
        // Other systems leave indirect blocks that point to nothing.
        TRY(has_extents ? Result<void>() : store_.health.vital(clear_pointers(node, {first, 0})));
        return whole.end();
    }
    const Run part = whole.from(first, std::min(end, first + store_.super.s_blocks_per_group));
    if (has_extents && part.first != whole.first && part.end() != whole.end() && !can_split()) {
        if (end < whole.end()) {
            return fail(Error::no_space);
        }
        // From the other end, which takes no new extent.
        TRY(remove_some(node, std::max(first, whole.end() - part.count), end));
        return first;
    }
    TRY(store_.groups.check_taken(store_.clusters_of({part.at, part.count})));
    TRY(store_.health.vital(has_extents ? cut_extent(node, whole, part)
                                        : clear_pointers(node, part)));
    TRY(store_.health.vital(release(node, part)));
    return part.end();
}

} // namespace ext
