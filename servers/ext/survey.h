// A look at every inode's blocks, for those that have two owners or that a bitmap calls free. No
// file's own map shows that, and a write to such a block would destroy what another holds.
//
// All of a large volume would take minutes, so a survey has a budget, and is left out if the
// descriptors show that this won't do. An inode and a run cost one step each.
#pragma once

#include "servers/ext/inodes/node.h"

namespace ext {

class Store;

class Survey {
public:
    Survey(Store& store, volume::Mount& mount);

    // What these find goes to block::Health. Neither does anything once the volume has changed.
    void before_reading() { run(most_steps_ / 16); }
    void before_changing() { run(most_steps_); }

    // Whether the node is a file or a link, and any of the blocks has a second owner. A directory's
    // blocks are judged by what they hold.
    [[nodiscard]] bool disputes(const Node& node, Span blocks) const;
    // Comes before a file's blocks are overwritten. It asks the bitmaps, unless a survey has.
    [[nodiscard]] Result<void> check_overwriting(Span blocks);

private:
    void run(std::uint64_t budget) {
        if (budget > tried_ && !is_complete_) [[unlikely]] {
            start(tried_ = budget);
        }
    }
    void start(std::uint64_t budget);
    [[nodiscard]] Result<void> visit(Number number);
    [[nodiscard]] Result<void> gather(Node& node);
    void judge();

    Store& store_;
    const std::uint64_t most_steps_;
    std::uint64_t tried_ = 0; // the greatest budget so far
    std::int64_t steps_left_ = 0;
    bool is_complete_ = false;
    std::vector<Span> claims_;         // in clusters
    std::set<Block> attribute_blocks_; // inodes may share these
    Zones disputed_;                   // in clusters
};

} // namespace ext
