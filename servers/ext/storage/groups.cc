// Descriptors and bitmaps.
#include "servers/ext/storage/bits.h"
#include "servers/ext/store.h"

namespace ext {

Groups::Groups(Store& store)
    : store_(store), library_(store.library.get()), first_(store.super.s_first_data_block),
      end_(ext2fs_blocks_count(&store.super) >> store.cluster_bits),
      per_group_(store.super.s_clusters_per_group), rotor_(first_),
      touches_(library_->group_desc_count) {
    map_zones();
}

void Groups::map_zones() {
    Zones& zones = store_.zones;
    zones.add({0, SUPERBLOCK_OFFSET / store_.block_size});
    for (dgrp_t group = 0; group < library_->group_desc_count; ++group) {
        // A copy of the superblock and of descriptors, as far as the group has them.
        blk_t count = 0;
        ext2fs_super_and_bgd_loc2(library_, group, nullptr, nullptr, nullptr, &count);
        zones.add({group == 0 ? SUPERBLOCK_OFFSET / store_.block_size
                              : ext2fs_group_first_block2(library_, group),
                   count});
        zones.add({ext2fs_block_bitmap_loc(library_, group), 1});
        zones.add({ext2fs_inode_bitmap_loc(library_, group), 1});
        zones.add({ext2fs_inode_table_loc(library_, group), library_->inode_blocks_per_group});
    }
}

void Groups::check() {
    const Block blocks = ext2fs_blocks_count(&store_.super);
    const auto is_within = [&](Block first, Block count) {
        return first < blocks && count <= blocks - first;
    };
    for (dgrp_t group = 0; group < library_->group_desc_count; ++group) {
        const Block clusters = ext2fs_bg_free_blocks_count(library_, group);
        const std::uint32_t inodes = ext2fs_bg_free_inodes_count(library_, group);
        if (ext2fs_group_desc_csum_verify(library_, group) == 0 || clusters > per_group_ ||
            inodes > store_.super.s_inodes_per_group ||
            inodes_touched(group) > store_.super.s_inodes_per_group ||
            !is_within(ext2fs_block_bitmap_loc(library_, group), 1) ||
            !is_within(ext2fs_inode_bitmap_loc(library_, group), 1) ||
            !is_within(ext2fs_inode_table_loc(library_, group), library_->inode_blocks_per_group)) {
            std::ignore = store_.damage("the descriptor of group", group, "is wrong");
            continue;
        }
        free_ += clusters;
        free_inodes_ += inodes;
    }
}

Span Groups::span_of(dgrp_t group) const {
    const Block first = first_ + group * per_group_;
    return {first, std::min(per_group_, end_ - first)};
}

bool Groups::is_uninitialised(dgrp_t group, std::uint16_t flag) const {
    return ext2fs_has_group_desc_csum(library_) != 0 &&
           ext2fs_bg_flags_test(library_, group, flag) != 0;
}

std::uint32_t Groups::inodes_touched(dgrp_t group) const {
    if (is_uninitialised(group, EXT2_BG_INODE_UNINIT)) {
        return 0;
    }
    const bool counts = ext2fs_has_group_desc_csum(library_) != 0;
    return store_.super.s_inodes_per_group -
           (counts ? ext2fs_bg_itable_unused(library_, group) : 0);
}

// The library's answer for the old layout is off by one with bigalloc and blocks of 1 KiB.
Block Groups::descriptor_block(dgrp_t group) const {
    const dgrp_t index = group / EXT2_DESC_PER_BLOCK(&store_.super);
    const bool is_scattered =
        ext2fs_has_feature_meta_bg(&store_.super) != 0 && index >= store_.super.s_first_meta_bg;
    return ext2fs_descriptor_block_loc2(library_, first_, is_scattered ? index : 0) +
           (is_scattered ? 0 : index);
}

void Groups::touch(dgrp_t group, Buffer& bitmap, Touch what) {
    store_.blocks.change(bitmap);
    if (touches_[group] == 0) {
        touched_.push_back(group);
        std::ignore = store_.blocks.make(descriptor_block(group)); // seal() fills it
    }
    touches_[group] |= what;
}

Result<Buffer*> Groups::cluster_bitmap(dgrp_t group) {
    const Block place = ext2fs_block_bitmap_loc(library_, group);
    const Span span = span_of(group);
    const bool is_implied = is_uninitialised(group, EXT2_BG_BLOCK_UNINIT);
    Buffer& bitmap = is_implied ? store_.blocks.make(place) : *TRY(store_.blocks.get(place));
    if (bitmap.role == Role::bitmap) {
        return &bitmap;
    }
    if (is_implied) {
        bits::fill(bitmap, span.count, store_.block_size * 8, true);
        for (const Span& zone : store_.zones.from(span.first << store_.cluster_bits)) {
            const Span used = store_.clusters_of(zone);
            if (used.first >= span.end()) {
                break;
            }
            bits::fill(bitmap, std::max(used.first, span.first) - span.first,
                       std::min(used.end(), span.end()) - span.first, true);
        }
        ext2fs_bg_flags_clear(library_, group, EXT2_BG_BLOCK_UNINIT);
        touch(group, bitmap, clusters_touched);
    }
    if (bits::count_clear(bitmap, span.count) != ext2fs_bg_free_blocks_count(library_, group) ||
        (!is_implied && ext2fs_block_bitmap_csum_verify(library_, group, bitmap.as<char>(),
                                                        per_group_ / 8) == 0)) {
        return store_.damage("the block bitmap of group", group, "is wrong");
    }
    bitmap.role = Role::bitmap;
    return &bitmap;
}

Result<Buffer*> Groups::inode_bitmap(dgrp_t group) {
    const Block place = ext2fs_inode_bitmap_loc(library_, group);
    const std::uint32_t count = store_.super.s_inodes_per_group;
    const bool is_implied = is_uninitialised(group, EXT2_BG_INODE_UNINIT);
    Buffer& bitmap = is_implied ? store_.blocks.make(place) : *TRY(store_.blocks.get(place));
    if (bitmap.role == Role::bitmap) {
        return &bitmap;
    }
    if (is_implied) {
        bits::fill(bitmap, count, store_.block_size * 8, true);
        ext2fs_bg_flags_clear(library_, group, EXT2_BG_INODE_UNINIT);
        ext2fs_bg_itable_unused_set(library_, group, count);
        touch(group, bitmap, inodes_changed);
    }
    if (bits::count_clear(bitmap, count) != ext2fs_bg_free_inodes_count(library_, group) ||
        (!is_implied &&
         ext2fs_inode_bitmap_csum_verify(library_, group, bitmap.as<char>(), count / 8) == 0)) {
        return store_.damage("the inode bitmap of group", group, "is wrong");
    }
    bitmap.role = Role::bitmap;
    return &bitmap;
}

// ---- Clusters

// The first free span from `from` on in its group. If there is none, an empty one at the group's
// end.
Result<Span> Groups::next_free(Block from, Block wanted) {
    const dgrp_t group = group_of(from);
    const Span all = span_of(group);
    if (ext2fs_bg_free_blocks_count(library_, group) == 0) {
        return Span{all.end(), 0};
    }
    const Buffer& bitmap = *TRY(cluster_bitmap(group));
    for (;;) {
        const Block first = bits::find(bitmap, from - all.first, all.count, false);
        const Block end = bits::find(bitmap, first, std::min(all.count, first + wanted), true);
        Span found{all.first + first, end - first};
        if (found.count == 0) { // what is set aside there is the next group's
            return found;
        }
        from = found.first;
        for (const Span& aside : aside_spans_) {
            if (aside.first <= found.first && found.first < aside.end()) {
                from = aside.end();
            } else if (aside.first > found.first) {
                found.count = std::min(found.count, aside.first - found.first);
            }
        }
        if (from == found.first) {
            return found;
        }
    }
}

Result<Span> Groups::find(Block goal, Block wanted, Block gap) {
    constexpr Block long_enough = 64;
    constexpr int most_tries = 32;
    Span best;
    if (goal >= first_ && goal < end_ && goal != 0) {
        const Span found = TRY(next_free(goal, wanted));
        best = found.first == goal ? found : Span{};
    }
    if (best.count == 0) {
        Block from = rotor_;
        int tries = 0;
        for (Block passed = 0; passed < clusters() && tries < most_tries &&
                               best.count < std::min(wanted, long_enough);) {
            from = from < end_ ? from : first_;
            const Span found = TRY(next_free(from, wanted));
            best = found.count > best.count ? found : best;
            tries += best.count != 0 ? 1 : 0;
            passed += found.end() - std::exchange(from, found.end());
        }
        rotor_ = best.end() + gap;
    }
    if (best.count == 0) {
        return fail(Error::no_space);
    }
    if (store_.zones.meet(store_.blocks_of(best))) {
        return store_.damage("the block bitmap of group", group_of(best.first),
                             "calls the volume's own metadata free");
    }
    return best;
}

// Calls `visit(group, bitmap, from, end)` for the span's bits in each group.
template <typename Visit>
Result<void> Groups::each_bitmap(Span span, Visit visit) {
    for (Block at = span.first; at < span.end();) {
        const dgrp_t group = group_of(at);
        const Span all = span_of(group);
        const Block end = std::min(span.end(), all.end());
        TRY(visit(group, *TRY(cluster_bitmap(group)), at - all.first, end - all.first));
        at = end;
    }
    return {};
}

Result<void> Groups::mark(Span span, bool taken) {
    return each_bitmap(span, [&](dgrp_t group, Buffer& bitmap, Block from, Block end) {
        // Two files had it. It may still be the second's, so it is left as it is.
        if (bits::find(bitmap, from, end, taken) != end) {
            std::ignore = store_.damage("cluster", span.first, "belongs to two files");
            return Result<void>();
        }
        touch(group, bitmap, clusters_touched);
        bits::fill(bitmap, from, end, taken);
        const Block change = taken ? from - end : end - from;
        ext2fs_bg_free_blocks_count_set(library_, group,
                                        ext2fs_bg_free_blocks_count(library_, group) + change);
        free_ += change;
        return Result<void>();
    });
}

Result<void> Groups::take(Span span) {
    return mark(span, true);
}

Result<Block> Groups::take_one() {
    const Span span = TRY(find(0, 1));
    TRY(take(span));
    return span.first << store_.cluster_bits;
}

Result<void> Groups::check_taken(Span span) {
    // To ask for the bitmap of such a group would write an empty one.
    for (Block at = span.first; at < span.end(); at = span_of(group_of(at)).end()) {
        if (is_uninitialised(group_of(at), EXT2_BG_BLOCK_UNINIT)) {
            return store_.damage("group", group_of(at), "is marked unused, but has a file's block");
        }
    }
    return each_bitmap(span, [&](dgrp_t group, Buffer& bitmap, Block from, Block end) {
        return bits::find(bitmap, from, end, false) == end
                   ? Result<void>()
                   : store_.damage("the block bitmap of group", group, "calls a file's block free");
    });
}

Result<void> Groups::retire(Span span) {
    TRY(each_bitmap(span, [&](dgrp_t group, Buffer& bitmap, Block /*from*/, Block /*end*/) {
        touch(group, bitmap, clusters_touched);
        return Result<void>();
    }));
    if (!retired_.empty() && retired_.back().end() == span.first) {
        retired_.back().count += span.count;
    } else if (span.count != 0) {
        retired_.push_back(span);
    }
    retired_clusters_ += span.count;
    return {};
}

void Groups::set_aside(Span span) {
    aside_ += span.count;
    aside_spans_.push_back(span);
}

void Groups::put_back(Span span) {
    aside_ -= span.count;
    aside_spans_.erase(std::ranges::find(aside_spans_, span));
    rotor_ = std::min(rotor_, span.first);
}

void Groups::uncount(Block block, int change) {
    const dgrp_t group = group_of(block >> store_.cluster_bits);
    ext2fs_bg_free_blocks_count_set(library_, group,
                                    ext2fs_bg_free_blocks_count(library_, group) + change);
}

// ---- Inodes

Result<Groups::Slot> Groups::find_inode(Number near) {
    if (free_inodes_ == 0) {
        return fail(Error::no_space);
    }
    const std::uint32_t count = store_.super.s_inodes_per_group;
    dgrp_t group = (near - 1) / count;
    while (ext2fs_bg_free_inodes_count(library_, group) == 0) {
        if (group == inode_rotor_) {
            inode_rotor_ = (inode_rotor_ + 1) % library_->group_desc_count;
        }
        group = inode_rotor_;
    }
    // e2fsck wants a block bitmap in each group that has inodes in use.
    if (is_uninitialised(group, EXT2_BG_BLOCK_UNINIT)) {
        TRY(cluster_bitmap(group));
    }
    const Block index = bits::find(*TRY(inode_bitmap(group)), 0, count, false);
    const Number number = group * count + index + 1;
    if (number < EXT2_FIRST_INO(&store_.super)) {
        return store_.damage("reserved inode", number, "is marked free");
    }
    const bool is_first = index * EXT2_INODE_SIZE(&store_.super) % store_.block_size == 0;
    const bool are_rest_free = bits::find(*TRY(inode_bitmap(group)), index, count, true) == count;
    return Slot{number, is_first && index >= inodes_touched(group) && are_rest_free};
}

Result<std::vector<Number>> Groups::inodes_in_use(dgrp_t group) {
    const std::uint32_t count = store_.super.s_inodes_per_group;
    std::vector<Number> numbers;
    if (ext2fs_bg_free_inodes_count(library_, group) < count && inodes_touched(group) != 0) {
        const Buffer& bitmap = *TRY(inode_bitmap(group));
        for (Block index = 0; (index = bits::find(bitmap, index, count, true)) != count;) {
            numbers.push_back(group * count + ++index);
        }
    }
    return numbers;
}

Result<void> Groups::mark_inode(Number number, bool taken) {
    const std::uint32_t count = store_.super.s_inodes_per_group;
    const dgrp_t group = (number - 1) / count;
    const Block index = (number - 1) % count;
    Buffer& bitmap = *TRY(inode_bitmap(group));
    if (bits::find(bitmap, index, index + 1, taken) == index) {
        return store_.damage("inode", number, "is in use, but marked free");
    }
    touch(group, bitmap, inodes_changed);
    bits::fill(bitmap, index, index + 1, taken);
    const int change = taken ? -1 : 1;
    ext2fs_bg_free_inodes_count_set(library_, group,
                                    ext2fs_bg_free_inodes_count(library_, group) + change);
    free_inodes_ += change;
    if (index >= inodes_touched(group)) {
        ext2fs_bg_itable_unused_set(library_, group, count - index - 1);
    }
    return {};
}

Result<void> Groups::take_inode(Number number, bool is_directory) {
    TRY(mark_inode(number, true));
    const dgrp_t group = ext2fs_group_of_ino(library_, number);
    ext2fs_bg_used_dirs_count_set(
        library_, group, ext2fs_bg_used_dirs_count(library_, group) + (is_directory ? 1 : 0));
    return {};
}

// Without a journal, a power cut could leave the old name with the inode of a new file.
Result<void> Groups::retire_inode(Number number, bool is_directory) {
    const dgrp_t group = ext2fs_group_of_ino(library_, number);
    if (store_.has_journal()) {
        TRY(mark_inode(number, false));
    } else {
        touch(group, *TRY(inode_bitmap(group)), inodes_changed);
        retired_inodes_.push_back(number);
    }
    ext2fs_bg_used_dirs_count_set(
        library_, group, ext2fs_bg_used_dirs_count(library_, group) - (is_directory ? 1 : 0));
    return {};
}

// ---- Committing

Result<void> Groups::seal() {
    for (const Span& span : std::exchange(retired_, {})) {
        TRY(mark(span, false));
        rotor_ = std::min(rotor_, span.first); // so that a sparse image grows no more than it must
    }
    retired_clusters_ = 0;
    for (const Number number : std::exchange(retired_inodes_, {})) {
        TRY(mark_inode(number, false));
    }
    for (const dgrp_t group : touched_) {
        if ((touches_[group] & clusters_touched) != 0) {
            char* bitmap = TRY(cluster_bitmap(group))->as<char>();
            ext2fs_block_bitmap_csum_set(library_, group, bitmap, per_group_ / 8);
        }
        if ((touches_[group] & inodes_changed) != 0) {
            char* bitmap = TRY(inode_bitmap(group))->as<char>();
            ext2fs_inode_bitmap_csum_set(library_, group, bitmap,
                                         store_.super.s_inodes_per_group / 8);
        }
        ext2fs_group_desc_csum_set(library_, group);
        touches_[group] = 0;
    }
    const auto* descriptors = reinterpret_cast<const std::byte*>(library_->group_desc);
    for (const dgrp_t group : std::exchange(touched_, {})) {
        const std::size_t index = group / EXT2_DESC_PER_BLOCK(&store_.super);
        std::memcpy(TRY(store_.blocks.get(descriptor_block(group)))->bytes.get(),
                    &descriptors[index * store_.block_size], store_.block_size);
    }
    return {};
}

void Groups::tell_counts(Superblock& super) const {
    ext2fs_free_blocks_count_set(&super, free_ << store_.cluster_bits);
    super.s_free_inodes_count = free_inodes_;
}

} // namespace ext
