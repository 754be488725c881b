// The index as versions use it.
//
// A branch only ever writes records with its own stamp. To hide what it inherits, it writes a
// *whiteout*, which is a record with no value. Whenever that may leave a record that nobody sees,
// the slot is *pruned*: such records go, and so do the blocks that only they had. Removing a
// version leaves a *sweep*, which prunes the slots that it concerned, a few at a time.
#pragma once

#include "servers/store/layout/chunk.h"
#include "servers/store/space.h"
#include "servers/store/versions/lineage.h"

namespace store {

class Records {
public:
    Records(Index& index, Space& space, const Lineage& lineage, block::Health& health, Span heap)
        : index_(index), space_(space), lineage_(lineage), health_(health), heap_(heap) {}

    // ---- Reading. Neither gives a whiteout; see Index for how long a value lasts.

    [[nodiscard]] Result<std::optional<Record>> find(Slot slot, const Sight& sight);
    // The slots [first, last].
    [[nodiscard]] Result<void> scan(Slot first, Slot last, const Sight& sight,
                                    const Index::Visitor& visit);
    [[nodiscard]] Result<Chunk> chunk_in(const Record& record);
    // The blocks of a chunk that other records of its slot have too.
    [[nodiscard]] Result<BlockSet> shared_blocks(const Key& key, const Chunk& chunk);
    // It moves when shared blocks may have stopped being shared.
    [[nodiscard]] std::uint64_t sharing_revision() const { return sharing_revision_; }

    // ---- Changing. A failure may leave the change half made.

    // `replaced` is the stamp of the record that the branch saw in the slot, or no_stamp. Blocks
    // that a record with the branch's own stamp loses are the caller's to free.
    [[nodiscard]] Result<void> put(const Key& key, std::string_view value, Stamp replaced);
    // The branch must see a record in the slot. Its blocks are freed, unless they are shared.
    // A caller that has its `chunk` can spare a search.
    [[nodiscard]] Result<void> erase(const Key& key, const Chunk* chunk = nullptr);

    // ---- Sweeping

    void add_sweeps(const std::vector<KeyRange>& ranges);
    [[nodiscard]] bool has_sweeps() const { return !sweeps_.empty(); }
    [[nodiscard]] Result<void> sweep_step();

    void pack(Packer& packer) const;
    void unpack(Unpacker& unpacker);

private:
    // All records of a slot, the newest first.
    struct History {
        std::vector<Stamp> stamps;
        std::vector<std::string> values;
    };

    [[nodiscard]] Result<History> history(Slot slot);
    // Whether the slot has no record but perhaps this one of a branch's.
    [[nodiscard]] Result<bool> is_alone(const Key& key);
    // With `hidden`, as if the slot had a whiteout with that stamp, which is written if needed.
    [[nodiscard]] Result<void> prune(Slot slot, Stamp hidden = no_stamp);
    [[nodiscard]] std::vector<bool> needed(const History& history) const;
    [[nodiscard]] Result<void> free_blocks(const Chunk& gone, const std::vector<Chunk>& kept);
    void add(const Key& key, std::string_view value);
    void drop(const Key& key);

    Index& index_;
    Space& space_;
    const Lineage& lineage_;
    block::Health& health_;
    Span heap_;
    std::vector<KeyRange> sweeps_;
    std::uint64_t sharing_revision_ = 0;
};

} // namespace store
