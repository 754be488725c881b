// Which blocks are free.
//
// The index has a bitmap of the blocks that files use, a record for each group that has any. Blocks
// of runs and manifests are not in it, since the manifest names them. So writing the index never
// changes the index.
//
// A block that the last commit may need is never handed out: what is freed waits for the next.
#pragma once

#include <array>

#include "servers/store/index/index.h"
#include "servers/store/layout/root.h"

namespace store {

class Space final : public Room {
public:
    static constexpr std::uint64_t group_blocks = 2048;
    using Bits = std::array<std::uint64_t, group_blocks / 64>;

    // It keeps `data_blocks` and `rotor` of the root up to date, and hands out no block from `end`
    // on.
    Space(Index& index, block::Health& health, Root& root, Block end);

    // While mounting. False if the span is the index's already.
    [[nodiscard]] bool note_in_index(Span span);
    // Whether any of it is.
    [[nodiscard]] bool is_in_index(Span span) const;

    // Whether anything lies beyond that end.
    [[nodiscard]] Result<bool> lacks_blocks();

    [[nodiscard]] std::uint64_t all_blocks() const { return heap_.count; }
    // These count what waits for a commit.
    [[nodiscard]] std::uint64_t free_blocks() const {
        return heap_.count - std::min(heap_.count, root_.data_blocks + index_blocks_ + held_);
    }
    [[nodiscard]] std::uint64_t waiting_blocks() const { return waiting_; }
    [[nodiscard]] bool waits_for_manifest() const { return !released_.empty(); }
    [[nodiscard]] std::uint64_t index_blocks() const { return index_blocks_; }

    // Holds up to `count` blocks, from `goal` on if that is free. If not, it leaves `headroom`
    // behind them, so that the file can grow in one piece while others are made.
    [[nodiscard]] Result<Span> hold(std::uint64_t count, Block goal = 0,
                                    std::uint64_t headroom = 0);
    // What is held becomes a file's, or free again.
    void use(Span span);
    void give_back(Span span);
    // Of a file's blocks.
    [[nodiscard]] Result<void> free(Span span);

    Result<Spans> take_for_index(std::uint64_t count) override;
    void release_from_index(Span span) override;

    // What write_back() would put into the index.
    [[nodiscard]] std::size_t changed_bytes() const {
        return changed_.size() * (Record::head_size + sizeof(Bits));
    }
    void write_back();
    void note_committed(bool with_manifest);

    // A group's record, as its bits.
    [[nodiscard]] static std::optional<Bits> unpack(std::string_view value);

private:
    struct Group {
        Bits used{}; // by files
        Bits busy{}; // those, and all others that can't be handed out
        std::uint32_t held = 0;
        bool is_changed = false;
        bool has_freed = false; // blocks that wait for a commit

        [[nodiscard]] bool is_idle() const { return held == 0 && !is_changed && !has_freed; }
    };

    [[nodiscard]] Result<Group*> group(std::uint64_t number);
    [[nodiscard]] Result<Span> free_from(Block start, std::uint64_t count);
    [[nodiscard]] Result<Span> search(std::uint64_t count);
    // Calls `change(group, number, first, end)` for each group of the span that is in memory.
    template <typename Change>
    void in_groups(Span span, Change change);
    void note_changed(Group& group, std::uint64_t number);
    void let_go(Span span);
    void make_available(Span span);

    Index& index_;
    block::Health& health_;
    Root& root_;
    Span heap_;
    const Sight sight_{{first_stamp}};
    std::map<std::uint64_t, Group> groups_; // only idle ones are dropped
    std::size_t groups_kept_ = 0;           // when some were last dropped
    std::vector<bool> full_;                // for each group, whether it is known to be
    std::vector<std::uint64_t> changed_;
    std::map<Block, Block> in_index_; // from start to end, with those in released_
    Spans freed_;
    Spans released_;
    std::uint64_t index_blocks_ = 0;
    std::uint64_t held_ = 0;
    std::uint64_t waiting_ = 0;
};

} // namespace store
