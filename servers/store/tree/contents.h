// The bytes of files.
//
// A write goes in place if no other version has the block, and otherwise to a new one. A chunk is
// first *owned*: its record is copied to the branch's stamp. That notes the change for diff and
// push, and prunes the slot, after which the other records of the slot show what is shared. So a
// client gets a route for writing only into a chunk that the branch has written to already.
//
// What lies behind a file's end in its last block is unknown, and is cleared when the file grows.
#pragma once

#include "servers/store/tree/node.h"

namespace store {

// It changes nodes' inodes, and tells `note_changed` before anything can commit.
class Contents {
public:
    using Piece = volume::Piece;

    Contents(Store& store, std::function<void(Node&)> note_changed)
        : store_(store), note_changed_(std::move(note_changed)) {}

    // ---- Chunks: chunks.cc

    [[nodiscard]] Result<Piece> locate(Node& file, Offset offset, bool for_writing);
    // Frees the blocks [first, end) of the file. It may commit.
    [[nodiscard]] Result<void> drop_blocks(Node& file, std::uint64_t first, std::uint64_t end);

    // ---- Changing bytes: writing.cc. Each may commit.

    [[nodiscard]] Result<std::size_t> write(Node& file, Offset offset, fs::ConstBytes data,
                                            block::Device& through);
    [[nodiscard]] Result<void> resize(Node& file, Offset size);
    [[nodiscard]] Result<void> punch(Node& file, fs::Extent range);
    [[nodiscard]] Result<void> allocate(Node& file, fs::Extent range);

    // ---- Reserves: appendix.cc

    [[nodiscard]] Result<std::unique_ptr<volume::Reserve>> reserve(Node& file, Offset end);

private:
    friend class Appendix;

    // What a file has at one block and some behind it, within the chunk.
    struct Extent {
        enum class State : std::uint8_t { hole, unwritten, written };

        State state = State::hole;
        bool is_ours = false; // it may be written in place
        Span span;            // of a hole, only the count
    };

    [[nodiscard]] Result<OpenChunk*> open_chunk(Node& file, std::uint64_t number);
    [[nodiscard]] Result<OpenChunk*> own_chunk(Node& file, std::uint64_t number);
    [[nodiscard]] Result<void> renew_sharing(const Node& file, OpenChunk& open);
    [[nodiscard]] Result<Extent> extent_at(Node& file, std::uint64_t block, bool for_writing);
    // Gives the file `span` from that block on, within one chunk, in place of what it had. The span
    // is held, or else is what it had.
    [[nodiscard]] Result<void> map(Node& file, std::uint64_t block, Span span, bool unwritten);
    [[nodiscard]] Result<void> unmap(Node& file, std::uint64_t number, unsigned start,
                                     unsigned end);
    [[nodiscard]] Result<void> release(Node& file, const Chunk& gone);
    // Holds new blocks for the file from that block on.
    [[nodiscard]] Result<Span> hold_for(Node& file, std::uint64_t block, std::uint64_t count);
    [[nodiscard]] Result<std::uint64_t> next_chunk(const Node& file, std::uint64_t number);

    [[nodiscard]] Result<std::size_t> write_piece(Node& file, Offset offset, fs::ConstBytes data,
                                                  block::Device& through);
    [[nodiscard]] Result<void> fill(const Extent& old, Span span, Offset from, Offset to);
    [[nodiscard]] Result<void> clear(Node& file, Offset offset, Offset end);
    [[nodiscard]] Result<void> prepare_growth(Node& file, Offset new_start);
    [[nodiscard]] Result<void> finish_cut(Node& file);

    Store& store_;
    std::function<void(Node&)> note_changed_;
};

// Blocks that are held behind a file's end, in memory only, so a power cut leaves nothing to free.
class Appendix final : public volume::Reserve {
public:
    Appendix(Contents& contents, Node& file, std::uint64_t first_block);
    ~Appendix() override { file_.appendix = nullptr; }

    [[nodiscard]] Result<void> extend_to(std::uint64_t end_block);
    // Nothing for an offset before its blocks.
    [[nodiscard]] std::optional<volume::Piece> locate(Offset offset) const;

    Result<void> take_in(Offset size) override;
    Result<void> release() override;

private:
    Contents& contents_;
    Node& file_;
    std::uint64_t first_block_; // of the file, for the first of the spans
    Spans spans_;
};

} // namespace store
