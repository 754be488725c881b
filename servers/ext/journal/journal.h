// A volume's journal, in Linux's JBD2 format.
//
// A transaction is its copies of blocks, each listed in a descriptor, then the blocks that it
// revokes, and a commit block. Linux's log wraps around. Ours is emptied before it is full, so it
// always starts at the journal's first block.
#pragma once

#include "servers/ext/journal/on_disk.h"
#include "servers/ext/journal/replay.h"
#include "servers/ext/storage/batch.h"
#include "servers/ext/storage/blocks.h"

namespace ext {

class Journal {
public:
    // `runs` are the journal's file, from its start and with no hole.
    [[nodiscard]] static Explained<std::unique_ptr<Journal>>
    open(Device& device, std::size_t block_size, std::vector<Run> runs);

    // Why the volume must not be changed, or nothing.
    [[nodiscard]] std::string why_read_only() const;
    [[nodiscard]] bool is_empty() const { return jbd2::super::start.of(super_) == 0; }

    // Reads the log, and must come before any writing: scan.cc. It fails if no part of the volume
    // could be trusted, or if its findings don't fit in `memory` bytes.
    [[nodiscard]] Explained<Replay> scan(std::size_t memory);

    // In blocks. A transaction may always take half of it.
    [[nodiscard]] Block capacity() const { return end_ - first_; }
    [[nodiscard]] bool is_half_full() const { return head_ - first_ >= capacity() / 2; }

    // Once this returns, the transaction is durable. All that was written to the device before the
    // call is durable before it.
    [[nodiscard]] Result<void> commit(Superblock& volume, std::span<Buffer* const> buffers,
                                      std::span<const Block> revoked, Time now);
    // All that the log holds must be durable in its place.
    [[nodiscard]] Result<void> empty();

private:
    class Scan;

    Journal(Device& device, std::size_t block_size, std::vector<Run> runs);

    [[nodiscard]] Block place_of(Block index) const;
    [[nodiscard]] Result<void> read(Block index, Bytes bytes) const;
    void learn_dialect();

    [[nodiscard]] Result<void> start(Superblock& volume);
    [[nodiscard]] Result<void> write_super();
    [[nodiscard]] Result<Bytes> append();
    [[nodiscard]] Result<Bytes> append(jbd2::Kind kind);
    void seal(Bytes block) const;
    [[nodiscard]] Result<void> append_copies(std::span<Buffer* const> buffers);
    [[nodiscard]] Result<void> append_revocation(std::span<const Block> revoked);

    Device& device_;
    const std::size_t block_size_;
    const std::vector<Run> runs_;
    Batch batch_;
    std::array<std::byte, jbd2::super::size> super_{};
    jbd2::Dialect dialect_;
    Block first_ = 0;
    Block end_ = 0; // of the log; fast commits lie behind it
    Block head_ = 0;
    std::uint32_t sequence_ = 0; // of the next transaction
};

} // namespace ext
