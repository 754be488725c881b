#include <ranges>

#include "servers/store/tree/contents.h"

namespace store {

Result<std::unique_ptr<volume::Reserve>> Contents::reserve(Node& file, Offset end) {
    TRY(finish_cut(file));
    const Offset size = file.inode.size;
    const std::uint64_t first = blocks_for(size);
    // Blocks that were allocated behind the end must be filled by write().
    if (file.inode.reach > first / chunk_blocks + 1 ||
        TRY(open_chunk(file, first / chunk_blocks))->chunk.from(first % chunk_blocks) != nullptr) {
        return fail(Error::not_supported);
    }
    // The appender starts in the last block, so that must be one which it may write to. If it is
    // already, nothing is written: the last commit may have a longer file, with a byte there.
    if (size % block_size != 0) {
        TRY(own_chunk(file, size / chunk_size));
        if (const Extent last = TRY(extent_at(file, size / block_size, true));
            !last.is_ours || last.state != Extent::State::written) {
            constexpr std::byte zero{};
            TRY(write_piece(file, size, {&zero, 1}, store_.device()));
        }
    }
    auto appendix = std::make_unique<Appendix>(*this, file, first);
    if (const Result<void> extended = appendix->extend_to(blocks_for(end)); !extended) {
        TRY(appendix->release());
        return fail(extended.error());
    }
    return appendix;
}

Appendix::Appendix(Contents& contents, Node& file, std::uint64_t first_block)
    : contents_(contents), file_(file), first_block_(first_block) {
    file.appendix = this;
}

Result<void> Appendix::extend_to(std::uint64_t end_block) {
    std::uint64_t left = end_block - first_block_;
    if (TRY(contents_.store_.make_room(left)) < left) {
        return fail(Error::no_space);
    }
    while (left != 0) {
        const Span span =
            TRY(spans_.empty() ? contents_.hold_for(file_, first_block_, left)
                               : contents_.store_.space().hold(left, spans_.back().end()));
        spans_.push_back(span);
        left -= span.count;
    }
    return {};
}

std::optional<volume::Piece> Appendix::locate(Offset offset) const {
    if (offset < first_block_ * block_size) {
        return {};
    }
    offset -= first_block_ * block_size;
    for (const Span& span : spans_) {
        if (offset < span.count * block_size) {
            return volume::Piece::stored(span.offset() + offset, span.count * block_size - offset);
        }
        offset -= span.count * block_size;
    }
    return {};
}

Result<void> Appendix::take_in(Offset size) {
    contents_.store_.note_unsynced();
    while (first_block_ < blocks_for(size)) {
        Span& span = spans_.front();
        const std::uint64_t count = std::min({span.count, blocks_for(size) - first_block_,
                                              chunk_blocks - first_block_ % chunk_blocks});
        TRY(contents_.map(file_, first_block_, {span.start, count}, false));
        first_block_ += count;
        span = {span.start + count, span.count - count};
        if (span.count == 0) {
            spans_.erase(spans_.begin());
        }
    }
    file_.inode.size = size;
    contents_.note_changed_(file_);
    return {};
}

Result<void> Appendix::release() {
    for (const Span& span : std::views::reverse(spans_)) {
        contents_.store_.space().give_back(span);
    }
    spans_.clear();
    return {};
}

} // namespace store
