// Reading and writing.
#include "servers/ext/contents/contents.h"

namespace ext {
namespace {

using volume::Piece;

// Up to this size, copying the bytes costs less than a further request for the zeros around them.
constexpr std::size_t most_padded = 64 << 10;

} // namespace

Result<Piece> Contents::locate(Node& file, Offset offset, bool for_writing) {
    if (file.is_inline() || (for_writing && file.has(EXT2_IMMUTABLE_FL | EXT2_APPEND_FL))) {
        return Piece::kept(fs::max_offset - offset);
    }
    const Block logical = offset >> store_.block_bits;
    Run run = TRY(store_.map.find(file, logical));
    if (for_writing && run.is_stored()) {
        TRY(store_.survey.check_overwriting({run.at, run.count}));
    }
    if (file.reserve != nullptr) {
        const auto reserved = std::ranges::upper_bound(*file.reserve, logical, {}, &Run::end);
        run = reserved != file.reserve->end() && reserved->contains(logical) ? *reserved : run;
    }
    run = run.from(logical);
    const Offset within = offset & (store_.block_size - 1);
    if (!run.is_stored()) {
        return Piece::hole((run.count << store_.block_bits) - within);
    }
    // With data=journal, a file's bytes too may wait in a journal that can't be replayed.
    if (const Copy* copy = store_.blocks.replay().from(run.at)) {
        if (copy->target == run.at) {
            return Piece::kept(store_.block_size - within);
        }
        run.count = std::min(run.count, copy->target - run.at);
    }
    return Piece::stored((run.at << store_.block_bits) + within,
                         (run.count << store_.block_bits) - within);
}

Result<void> Contents::read(Node& file, Offset offset, Bytes buffer) {
    if (file.is_inline()) {
        const std::string bytes = TRY(store_.extended.inline_bytes(file));
        std::ranges::fill(buffer, std::byte{});
        bytes.copy(reinterpret_cast<char*>(buffer.data()), buffer.size(),
                   std::min(offset, bytes.size()));
        return {};
    }
    const Block logical = offset >> store_.block_bits;
    const Block block = TRY(store_.map.find(file, logical)).from(logical).at;
    return store_.blocks.read_through(
        (block << store_.block_bits) + (offset & (store_.block_size - 1)), buffer);
}

// Linux counts on zeros behind a file's end in its last block. Where the file was longer, they
// can't be written before the shorter size is durable.
Result<void> Contents::commit() {
    TRY(store_.commit());
    for (; !shortened_.empty(); shortened_.pop_back()) {
        shortened_.back()->was_shortened = false;
        std::ignore = clear_tail(*shortened_.back()); // nothing of the file depends on it
    }
    return {};
}

Result<void> Contents::make_room(Block clusters) {
    const bool helps = store_.groups.usable() < clusters && store_.groups.retired() != 0;
    return helps ? commit() : Result<void>();
}

// Writes zeros where the range is stored.
Result<void> Contents::clear(Node& file, Offset start, Offset end) {
    while (start < end) {
        const Piece piece = TRY(locate(file, start, false));
        const Offset length = std::min(piece.length, end - start);
        if (piece.kind == Piece::Kind::stored) {
            const Block first = piece.at >> store_.block_bits;
            TRY(store_.survey.check_overwriting(
                {first, store_.blocks_in(piece.at + length) - first}));
            TRY(block::write_zeros(store_.device, piece.at, length));
        }
        start += length;
    }
    return {};
}

Result<void> Contents::clear_tail(Node& file) {
    return clear(file, file.size(), store_.blocks_in(file.size()) << store_.block_bits);
}

// A power cut can leave any bytes behind a file's end, so a gap is cleared.
Result<void> Contents::prepare_growth(Node& file, Offset gap_end) {
    if (file.was_shortened) {
        TRY(commit());
    }
    return clear(file, file.size(), gap_end);
}

// Moves the first `kept` bytes of an inline file to a block.
Result<void> Contents::leave_inline(Node& file, Offset kept) {
    if (!file.is_inline()) {
        return {};
    }
    const std::string bytes = TRY(store_.extended.inline_bytes(file)).substr(0, kept);
    TRY(make_room(1));
    Block allowance = store_.groups.usable();
    if (!bytes.empty() && allowance == 0) {
        return fail(Error::no_space);
    }
    TRY(store_.extended.end_inline(file));
    if (!bytes.empty()) {
        TRY(store_.health.vital(
            write_some(file, 0, std::as_bytes(std::span(bytes)), store_.device, allowance)));
    }
    return {};
}

// Writes all of a run that holds nothing of the file yet: the data at `offset`, and zeros.
Result<void> Contents::fill(Run run, Offset offset, ConstBytes data, Device& through) {
    const Offset start = run.at << store_.block_bits;
    const Offset length = run.count << store_.block_bits;
    const Offset head = offset - (run.first << store_.block_bits);
    const Offset rest = head + data.size();
    if (data.size() != length && length <= most_padded) {
        padded_.resize(most_padded);
        std::memset(padded_.data(), 0, head);
        std::memcpy(&padded_[head], data.data(), data.size());
        std::memset(padded_.data() + rest, 0, length - rest);
        return store_.device.write(start, ConstBytes(padded_).first(length));
    }
    TRY(block::write_zeros(store_.device, start, head));
    TRY(through.write(start + head, data));
    return block::write_zeros(store_.device, start + rest, length - rest);
}

// `allowance` is the clusters that were free when the write began, less those that its bytes took.
// What its map takes comes out of the spare ones, so that the free space is what fits.
Result<std::size_t> Contents::write_some(Node& file, Offset offset, ConstBytes data,
                                         Device& through, Block& allowance) {
    Map& map = store_.map;
    const Block first = offset >> store_.block_bits;
    const Run whole = TRY(map.find(file, first));
    Run run = whole.from(first, store_.blocks_in(offset + data.size()));
    if (whole.is_hole()) {
        run = TRY(map.plan(file, run, 0, allowance != 0));
        allowance -= std::min(allowance, store_.clusters_of({run.at, run.count}).count);
    } else {
        TRY(store_.survey.check_overwriting({run.at, run.count}));
    }
    data = data.first(std::min(data.size(), (run.end() << store_.block_bits) - offset));
    if (whole.is_stored()) {
        TRY(through.write((run.at << store_.block_bits) + (offset & (store_.block_size - 1)),
                          data));
        return data.size();
    }
    // With no room for further extents, all of an unwritten one is written.
    if (whole.unwritten && !map.can_split()) {
        if (whole.end() > store_.blocks_in(std::max(file.size(), offset + data.size()))) {
            return fail(Error::no_space);
        }
        run = whole;
    }
    TRY(fill(run, offset, data, through));
    TRY(whole.unwritten ? map.mark_written(file, run) : map.claim(file, run));
    return data.size();
}

Result<std::size_t> Contents::write(Node& file, Offset offset, ConstBytes data, Device& through) {
    TRY(leave_inline(file, file.size()));
    if (offset + data.size() > file.size()) {
        const Offset limit = limit_of(file);
        if (offset >= limit) {
            return fail(Error::file_too_large);
        }
        data = data.first(std::min(data.size(), limit - offset));
        TRY(prepare_growth(file, offset));
    }
    TRY(make_room(store_.clusters_for(data.size()) + 1));
    Block allowance = store_.groups.usable();
    for (std::size_t done = 0;;) {
        const Result<std::size_t> count =
            write_some(file, offset + done, data.subspan(done), through, allowance);
        if (!count) {
            return done != 0 && count.error() == Error::no_space ? done : count;
        }
        done += *count;
        if (offset + done > file.size()) {
            store_.inodes.set_size(file, offset + done);
        }
        if (done == data.size()) {
            return done;
        }
        TRY(end_step());
    }
}

} // namespace ext
