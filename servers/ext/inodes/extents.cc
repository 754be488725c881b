// Trees of extents. libext2fs inserts, replaces and deletes their entries, and splits and frees
// their nodes. It searches linearly and trusts a node's order, so each path is first followed here.
#include "servers/ext/store.h"

namespace ext {

constexpr unsigned most_depth = 5;

// A node of the tree. The entries of both kinds have one size, and start with their key.
struct Level {
    ext3_extent_header* header = nullptr;
    Buffer* buffer = nullptr; // null for the root, which is in the inode
    int at = -1;              // the last entry that is not behind the block which was sought

    [[nodiscard]] std::span<ext3_extent> entries() const {
        return {reinterpret_cast<ext3_extent*>(header + 1), header->eh_entries};
    }
};

namespace {

Run run_of(const ext3_extent& extent) {
    const bool unwritten = extent.ee_len > EXT_INIT_MAX_LEN;
    return {extent.ee_block, extent.ee_len - (unwritten ? EXT_INIT_MAX_LEN : 0),
            Block{extent.ee_start_hi} << 32 | extent.ee_start, unwritten};
}

Block end_of(const Level& level, const ext3_extent& entry) {
    return level.header->eh_depth == 0 ? run_of(entry).end() : Block{entry.ee_block} + 1;
}

bool is_sound(const Level& level, std::size_t size) {
    if (ext2fs_extent_header_verify(level.header, static_cast<int>(size)) != 0) {
        return false;
    }
    Block end = 0;
    for (const ext3_extent& entry : level.entries()) {
        if (entry.ee_block < std::exchange(end, end_of(level, entry)) || end == entry.ee_block ||
            (level.header->eh_depth == 0 && run_of(entry).is_hole())) {
            return false;
        }
    }
    return end != 0 || level.header->eh_depth == 0;
}

bool can_join(const Run& one, const Run& next) {
    return !one.is_hole() && one.end() == next.first && one.at + one.count == next.at &&
           one.unwritten == next.unwritten &&
           one.count + next.count <= (one.unwritten ? EXT_UNINIT_MAX_LEN : EXT_INIT_MAX_LEN);
}

} // namespace

struct Map::Path {
    std::array<Level, most_depth + 1> levels;
    unsigned depth = 0;
    Block end = UINT64_MAX; // of the leaf's share of the file
};

Result<void> Map::descend(Node& node, Block logical, Path& path) {
    const auto corrupt = [&] {
        return store_.damage("the extents of inode", node.id(), "are corrupt");
    };
    if (std::ranges::all_of(node.inode.i_block, [](__u32 word) { return word == 0; })) {
        start(node);
    }
    Level level{reinterpret_cast<ext3_extent_header*>(node.inode.i_block)};
    path.depth = level.header->eh_depth;
    if (path.depth > most_depth || !is_sound(level, sizeof node.inode.i_block)) {
        return corrupt();
    }
    Block start = 0;
    for (unsigned depth = 0;; ++depth) {
        const std::span<ext3_extent> entries = level.entries();
        if (level.header->eh_depth != path.depth - depth ||
            (!entries.empty() &&
             (entries.front().ee_block < start || end_of(level, entries.back()) > path.end))) {
            return corrupt();
        }
        const auto next = std::ranges::upper_bound(entries, logical, {}, &ext3_extent::ee_block);
        level.at = static_cast<int>(next - entries.begin()) - 1;
        path.levels[depth] = level;
        if (depth == path.depth) {
            return {};
        }
        const std::size_t chosen = std::max(level.at, 0);
        const auto& index = reinterpret_cast<ext3_extent_idx&>(entries[chosen]);
        start = index.ei_block;
        path.end = chosen + 1 < entries.size() ? entries[chosen + 1].ee_block : path.end;
        Buffer* child =
            TRY(map_block(node, Block{index.ei_leaf_hi} << 32 | index.ei_leaf, Role::extents));
        level = {child->as<ext3_extent_header>(), child};
        if (child->role == Role::unchecked) {
            if (!is_sound(level, store_.block_size) ||
                !ext2fs_extent_block_csum_verify(store_.library.get(), node.id(), level.header)) {
                return corrupt();
            }
            child->role = Role::extents;
            child->owner = node.id();
        }
    }
}

Result<Run> Map::find_extent(Node& node, Block logical) {
    Path path;
    TRY(descend(node, logical, path));
    const Level& leaf = path.levels[path.depth];
    if (leaf.at >= 0 && run_of(leaf.entries()[leaf.at]).contains(logical)) {
        return run_of(leaf.entries()[leaf.at]);
    }
    const std::size_t next = leaf.at + 1;
    const Block end = next < leaf.entries().size() ? leaf.entries()[next].ee_block : path.end;
    return Run{logical, std::min(end, fs::max_offset >> store_.block_bits) - logical};
}

// An index entry's key must be the first key of its child. The library's own repair stops at the
// first level that is right, which is too soon after it has freed a leaf.
Result<void> Map::mend_keys(Node& node, Block logical) {
    Level level{reinterpret_cast<ext3_extent_header*>(node.inode.i_block)};
    std::array<Level, most_depth + 1> levels;
    std::size_t depth = 0;
    for (; level.header->eh_depth != 0 && depth < most_depth; ++depth) {
        const std::span<ext3_extent> entries = level.entries();
        const auto next = std::ranges::upper_bound(entries, logical, {}, &ext3_extent::ee_block);
        level.at = std::max(static_cast<int>(next - entries.begin()) - 1, 0);
        levels[depth] = level;
        const auto& index = reinterpret_cast<ext3_extent_idx&>(entries[level.at]);
        Buffer* child =
            TRY(map_block(node, Block{index.ei_leaf_hi} << 32 | index.ei_leaf, Role::extents));
        level = {child->as<ext3_extent_header>(), child};
        // A neighbour of what was changed may not have been checked, and needs no mending.
        if (child->role == Role::unchecked || level.entries().empty()) {
            break;
        }
    }
    const bool reached_leaf = depth != 0 && level.buffer->role != Role::unchecked &&
                              level.header->eh_depth == 0 && !level.entries().empty();
    if (!reached_leaf && level.buffer != nullptr) {
        level = levels[depth];
    }
    while (depth-- != 0) {
        const Level& parent = levels[depth];
        if (__u32& key = parent.entries()[parent.at].ee_block; key != level.entries()[0].ee_block) {
            if (parent.buffer != nullptr) {
                store_.blocks.change(*parent.buffer);
            }
            key = level.entries()[0].ee_block;
        }
        level = parent;
    }
    return {};
}

// One use of the library's handle, at the extent that has `logical` or is next to it.
class Map::Edit {
public:
    template <typename Change>
    static Result<void> run(Map& map, Node& node, Block logical, Change change) {
        Path path;
        TRY(map.descend(node, logical, path));
        const Level& leaf = path.levels[path.depth];
        if (path.depth != 0 && leaf.entries().empty()) {
            return map.store_.damage("the extents of inode", node.id(), "have an empty leaf");
        }
        errcode_t code = 0;
        {
            Edit edit(map, node);
            code = edit.open(logical);
            code = code != 0 ? code : change(edit.handle_, leaf.at >= 0);
        }
        TRY(map.store_.check(code, "the extents of inode", node.id()));
        return map.mend_keys(node, logical);
    }

private:
    // The library would renew a block's checksum at each write, and miscounts the blocks of a file
    // beyond 2 TiB. Both are done for it.
    Edit(Map& map, Node& node)
        : map_(map), store_(map.store_), node_(node), features_(store_.super.s_feature_ro_compat),
          sectors_(node.inode.i_blocks), more_sectors_(node.inode.osd2.linux2.l_i_blocks_hi) {
        ext2fs_clear_feature_metadata_csum(&store_.super);
        store_.lending = {.owner = node.id(),
                          .role = Role::extents,
                          .hidden_features = features_ ^ store_.super.s_feature_ro_compat};
        node.latest = {};
    }

    ~Edit() {
        ext2fs_extent_free(handle_);
        store_.super.s_feature_ro_compat = features_;
        node_.inode.i_blocks = sectors_;
        node_.inode.osd2.linux2.l_i_blocks_hi = more_sectors_;
        map_.count(node_, std::exchange(store_.lending, {}).clusters);
    }

    // The library takes the file's size for the end of the tree, and loses its way behind that.
    errcode_t open(Block logical) {
        const auto size_high = std::exchange(
            node_.inode.i_size_high, static_cast<__u32>(end_of_extents << store_.block_bits >> 32));
        const auto size = std::exchange(node_.inode.i_size,
                                        static_cast<__u32>(end_of_extents << store_.block_bits));
        errcode_t code =
            ext2fs_extent_open2(store_.library.get(), node_.id(), node_.small(), &handle_);
        node_.inode.i_size_high = size_high;
        node_.inode.i_size = size;
        code = code != 0 ? code : ext2fs_extent_goto(handle_, logical);
        return code == EXT2_ET_EXTENT_NOT_FOUND ? 0 : code;
    }

    Map& map_;
    Store& store_;
    Node& node_;
    const __u32 features_;
    const __u32 sectors_;
    const __u16 more_sectors_;
    ext2_extent_handle_t handle_ = nullptr;
};

namespace {

ext2fs_extent extent_of(const Run& run) {
    return {.e_pblk = run.at,
            .e_lblk = run.first,
            .e_len = static_cast<__u32>(run.count),
            .e_flags = run.unwritten ? EXT2_EXTENT_FLAGS_UNINIT : 0U};
}

} // namespace

// An empty `run` deletes the extent.
Result<void> Map::replace_extent(Node& node, Run old, Run run) {
    return Edit::run(*this, node, old.first, [&](ext2_extent_handle_t handle, bool /*is_after*/) {
        ext2fs_extent extent = extent_of(run);
        return run.count != 0 ? ext2fs_extent_replace(handle, 0, &extent)
                              : ext2fs_extent_delete(handle, 0);
    });
}

Result<void> Map::add_extent(Node& node, Run run) {
    const Run before = run.first != 0 ? TRY(find(node, run.first - 1)) : Run{};
    const Run after = TRY(find(node, run.end()));
    const bool joins_before = can_join(before, run);
    if (joins_before) {
        run = {before.first, before.count + run.count, before.at, run.unwritten};
    }
    if (can_join(run, after)) {
        TRY(replace_extent(node, after, {}));
        run.count += after.count;
    }
    // Another system may have left a key lower than its child's first, and so within the run.
    TRY(mend_keys(node, run.end() - 1));
    if (joins_before) {
        return replace_extent(node, before, run);
    }
    return Edit::run(*this, node, run.first, [&](ext2_extent_handle_t handle, bool is_after) {
        ext2fs_extent extent = extent_of(run);
        return ext2fs_extent_insert(handle, is_after ? EXT2_EXTENT_INSERT_AFTER : 0, &extent);
    });
}

Result<void> Map::cut_extent(Node& node, Run whole, Run part) {
    const Run head = whole.from(whole.first, part.first);
    const Run tail = whole.from(part.end());
    TRY(replace_extent(node, whole, head.count != 0 ? head : tail));
    return head.count != 0 && tail.count != 0 ? add_extent(node, tail) : Result<void>();
}

} // namespace ext
