// The bytes of files, and the end of inodes.
//
// No block joins a file before all of it has been written, with zeros where the file has no bytes,
// so a power cut never shows what a block held before. Long work goes in steps, each of which
// leaves a sound volume that may be committed.
#pragma once

#include "servers/ext/store.h"

namespace ext {

class Contents {
public:
    explicit Contents(Store& store) : store_(store) {}

    // As in volume::Format: bytes.cc.
    [[nodiscard]] Result<volume::Piece> locate(Node& file, Offset offset, bool for_writing);
    [[nodiscard]] Result<void> read(Node& file, Offset offset, Bytes buffer);
    [[nodiscard]] Result<std::size_t> write(Node& file, Offset offset, ConstBytes data,
                                            Device& through);
    // Store::commit, and what has waited for it.
    [[nodiscard]] Result<void> commit();
    [[nodiscard]] bool awaits_commit() const { return !shortened_.empty(); }
    // Commits if only that would give so many clusters.
    [[nodiscard]] Result<void> make_room(Block clusters);

    // sizes.cc
    [[nodiscard]] Result<void> resize(Node& file, Offset size);
    [[nodiscard]] Result<void> punch(Node& file, fs::Extent range);
    [[nodiscard]] Result<void> allocate(Node& file, fs::Extent range);

    // reserves.cc
    [[nodiscard]] Result<std::unique_ptr<volume::Reserve>> reserve(Node& file, Offset end);

    // endings.cc
    // Frees an orphan that has no name. Unless it may commit, it stops when the transaction is
    // full, and says that it is not done.
    [[nodiscard]] Result<bool> erase(Node& node, bool may_commit);
    // Deals with the orphans that the volume was left with.
    [[nodiscard]] Result<void> recover_orphans();

private:
    class Tail;

    [[nodiscard]] Offset limit_of(const Node& file) const {
        return store_.map.limit(file.has(EXT4_EXTENTS_FL)) << store_.block_bits;
    }
    [[nodiscard]] Result<void> end_step() {
        return store_.is_overdue() ? commit() : Result<void>();
    }
    [[nodiscard]] Result<void> leave_inline(Node& file, Offset kept);
    [[nodiscard]] Result<void> clear(Node& file, Offset start, Offset end);
    [[nodiscard]] Result<void> clear_tail(Node& file);
    [[nodiscard]] Result<void> prepare_growth(Node& file, Offset gap_end);
    [[nodiscard]] Result<void> fill(Run run, Offset offset, ConstBytes data, Device& through);
    [[nodiscard]] Result<std::size_t> write_some(Node& file, Offset offset, ConstBytes data,
                                                 Device& through, Block& allowance);

    [[nodiscard]] Result<bool> release(Node& node, Block first, Block end, bool may_commit = true);
    [[nodiscard]] Result<void> trim(Node& file);
    [[nodiscard]] Result<Node*> load_orphan(Number number);
    [[nodiscard]] Result<void> recover(Node& node);
    [[nodiscard]] Result<void> empty_orphan_file();

    Store& store_;
    std::vector<Node*> shortened_; // those with Node::was_shortened
    std::vector<std::byte> padded_;
};

} // namespace ext
