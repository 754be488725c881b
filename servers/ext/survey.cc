#include "servers/ext/store.h"

namespace ext {
namespace {

constexpr std::size_t usual_steps = 1 << 17;
constexpr std::int64_t steps_of_read = 32; // of a bitmap, or a block of a map

} // namespace

Survey::Survey(Store& store, volume::Mount& mount)
    : store_(store),
      most_steps_(mount.keys.number(
          "survey_steps", static_cast<std::int64_t>(std::min(
                              usual_steps, mount.environment.free_memory() / 16 / sizeof(Span))))) {
}

void Survey::start(std::uint64_t budget) {
    Superblock& super = store_.super;
    Groups& groups = store_.groups;
    const Block inodes = super.s_inodes_count - groups.free_inodes();
    const Block bitmaps = (groups.clusters() - groups.available()) / super.s_clusters_per_group;
    if (2 * inodes + steps_of_read * bitmaps > budget || store_.is_cut_short() ||
        ext2fs_has_feature_shared_blocks(&super) != 0) {
        return;
    }
    steps_left_ = static_cast<std::int64_t>(2 * budget); // for files of many pieces
    std::ignore = visit(EXT2_ROOT_INO);
    for (dgrp_t group = 0; group < store_.library->group_desc_count && steps_left_ > 0; ++group) {
        for (const Number number : groups.inodes_in_use(group).value_or(std::vector<Number>())) {
            if (number >= EXT2_FIRST_INO(&super) && number != super.s_journal_inum &&
                steps_left_ > 0 && !visit(number)) {
                steps_left_ -= steps_of_read;
            }
        }
    }
    judge();
    is_complete_ = steps_left_ > 0;
}

Result<void> Survey::visit(Number number) {
    --steps_left_;
    Node* cached = store_.inodes.cached(number);
    ext2_inode stored;
    TRY(store_.inodes.peek(number, stored));
    if (stored.i_links_count == 0) {
        return {}; // Its map may be out of date.
    }
    Node& node = cached != nullptr ? *cached : *TRY(store_.inodes.load(number));
    const Result<void> gathered = gather(node);
    if (cached == nullptr) {
        store_.inodes.forget(node);
    }
    return gathered;
}

Result<void> Survey::gather(Node& node) {
    const Block attributes = ext2fs_file_acl_block(store_.library.get(), node.small());
    if (attributes != 0 && store_.may_be_owned({attributes, 1})) {
        attribute_blocks_.insert(attributes);
    }
    std::set<Block> map_blocks;
    Result<Run> run = Run{};
    Run last;
    while (node.has_map() && run && run->end() < Map::end_of_extents && steps_left_ > 0) {
        const std::size_t known = map_blocks.size();
        run = store_.map.trace(node, run->end(), map_blocks);
        steps_left_ -= 1 + steps_of_read * static_cast<std::int64_t>(map_blocks.size() - known);
        if (run && !run->is_hole()) {
            // With bigalloc, a run may begin in the cluster in which the last one ended.
            const unsigned bits = store_.cluster_bits;
            const Span all = store_.clusters_of({run->at, run->count});
            const bool goes_on = !last.is_hole() && run->at - run->first == last.at - last.first &&
                                 run->first >> bits == (last.end() - 1) >> bits;
            claims_.push_back(goes_on ? Span{all.first + 1, all.count - 1} : all);
            last = *run;
        }
    }
    // What is cached as this node's may be another's.
    node.latest = {};
    for (const Block block : map_blocks) {
        claims_.push_back({block >> store_.cluster_bits, 1});
        store_.blocks.forget(block);
    }
    return run ? Result<void>() : fail(run.error());
}

void Survey::judge() {
    for (const Block block : std::exchange(attribute_blocks_, {})) {
        claims_.push_back({block >> store_.cluster_bits, 1});
    }
    std::ranges::sort(claims_, {}, &Span::first);
    Block end = 0;
    for (const Span& claim : std::exchange(claims_, {})) {
        if (claim.count != 0 && claim.first < end) {
            disputed_.add({claim.first, std::min(end, claim.end()) - claim.first});
            std::ignore = store_.damage("block", store_.blocks_of(claim).first, "has two owners");
        }
        end = std::max(end, claim.end());
        if (store_.is_writable() && !store_.health.damaged()) {
            std::ignore = store_.groups.check_taken(claim);
        }
    }
    disputed_.settle();
}

bool Survey::disputes(const Node& node, Span blocks) const {
    return !node.is_directory() && disputed_.meet(store_.clusters_of(blocks));
}

Result<void> Survey::check_overwriting(Span blocks) {
    return is_complete_ ? Result<void>() : store_.groups.check_taken(store_.clusters_of(blocks));
}

} // namespace ext
