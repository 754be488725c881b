// Block groups: which clusters and inodes are free. A cluster is one block, unless the volume has
// bigalloc.
//
// libext2fs would read every bitmap at once. Here one is read when it is needed, through the cache.
// A freed cluster stays marked until the commit that frees it, so nothing is written over what a
// power cut would bring back.
#pragma once

#include "servers/ext/storage/blocks.h"

namespace ext {

class Store;

class Groups {
public:
    // No file's bytes get the last of the free clusters, so that mapping them never lacks room.
    static constexpr Block spare = 32;

    explicit Groups(Store& store);
    // Judges the descriptors.
    void check();

    [[nodiscard]] Block clusters() const { return end_ - first_; }
    // Those that are free now, and not set aside.
    [[nodiscard]] Block available() const { return free_ - std::min(free_, aside_); }
    [[nodiscard]] Block usable() const { return available() - std::min(available(), spare); }
    // Those that the next commit frees.
    [[nodiscard]] Block retired() const { return retired_clusters_; }
    [[nodiscard]] std::uint32_t free_inodes() const {
        return free_inodes_ + retired_inodes_.size();
    }
    [[nodiscard]] bool awaits_inodes() const { return free_inodes_ == 0 && free_inodes() != 0; }

    // Up to `wanted` free clusters in one group, at `goal` if that is free. They stay free. If they
    // are elsewhere, the next search starts `gap` clusters behind them.
    [[nodiscard]] Result<Span> find(Block goal, Block wanted, Block gap = 0);
    [[nodiscard]] Result<void> take(Span span);
    // For metadata, which may have the spare clusters. Gives its first block.
    [[nodiscard]] Result<Block> take_one();
    [[nodiscard]] Result<void> check_taken(Span span);
    [[nodiscard]] Result<void> retire(Span span);

    // Keeps find() away from a span, in memory only.
    void set_aside(Span span);
    void put_back(Span span);

    struct Slot {
        Number number;
        bool starts_block; // no inode of its block of the table was ever used
    };
    [[nodiscard]] Result<Slot> find_inode(Number near);
    [[nodiscard]] Result<void> take_inode(Number number, bool is_directory);
    [[nodiscard]] Result<void> retire_inode(Number number, bool is_directory);
    [[nodiscard]] Result<std::vector<Number>> inodes_in_use(dgrp_t group);
    // How many inodes at the start of a group's table have ever been used.
    [[nodiscard]] std::uint32_t inodes_touched(dgrp_t group) const;

    // The library has counted a block that it got or gave back. Those are counted here.
    void uncount(Block block, int change);
    [[nodiscard]] std::size_t retirements() const { return retired_.size(); }
    // Frees what was retired, and brings checksums and the descriptors' blocks up to date.
    [[nodiscard]] Result<void> seal();
    void tell_counts(Superblock& super) const;

private:
    enum Touch : std::uint8_t { clusters_touched = 1, inodes_changed = 2 };

    void map_zones();
    [[nodiscard]] dgrp_t group_of(Block cluster) const { return (cluster - first_) / per_group_; }
    [[nodiscard]] Span span_of(dgrp_t group) const;
    [[nodiscard]] bool is_uninitialised(dgrp_t group, std::uint16_t flag) const;
    [[nodiscard]] Block descriptor_block(dgrp_t group) const;

    [[nodiscard]] Result<Buffer*> cluster_bitmap(dgrp_t group);
    [[nodiscard]] Result<Buffer*> inode_bitmap(dgrp_t group);
    void touch(dgrp_t group, Buffer& bitmap, Touch what);
    [[nodiscard]] Result<Span> next_free(Block from, Block wanted);
    template <typename Visit>
    [[nodiscard]] Result<void> each_bitmap(Span span, Visit visit);
    [[nodiscard]] Result<void> mark(Span span, bool taken);
    [[nodiscard]] Result<void> mark_inode(Number number, bool taken);

    Store& store_;
    const ext2_filsys library_;
    const Block first_;
    const Block end_;
    const Block per_group_;
    Block free_ = 0;
    std::uint32_t free_inodes_ = 0;
    Block rotor_;            // where a search starts if it has no goal
    dgrp_t inode_rotor_ = 0; // the same for a group with free inodes
    std::vector<Span> aside_spans_;
    Block aside_ = 0;
    std::vector<Span> retired_;
    Block retired_clusters_ = 0;
    std::vector<Number> retired_inodes_;
    std::vector<std::uint8_t> touches_; // for each group
    std::vector<dgrp_t> touched_;
};

} // namespace ext
