// From a file's blocks to the device's.
#include "servers/store/tree/contents.h"

namespace store {
namespace {

// Asking for each chunk uses the filters. Up to this many, that takes fewer reads than a scan.
constexpr std::uint64_t most_chunks_to_probe = 4;
constexpr std::uint64_t most_headroom = 4096;

} // namespace

Result<OpenChunk*> Contents::open_chunk(Node& file, std::uint64_t number) {
    OpenChunk& open = file.open_chunk;
    if (open.number == number) {
        return &open;
    }
    open.number = open.sharing_revision = UINT64_MAX;
    open.stamp = no_stamp;
    open.chunk = {};
    if (number < file.inode.reach) {
        if (const auto record = TRY(file.branch().find(chunk_slot(file.object(), number)))) {
            open.stamp = record->key.stamp;
            open.chunk = TRY(store_.records().chunk_in(*record));
        }
    }
    open.number = number;
    return &open;
}

// Blocks become shared only by a snapshot or a fork, which also ends the chunk's being owned.
Result<void> Contents::renew_sharing(const Node& file, OpenChunk& open) {
    const std::uint64_t revision = store_.records().sharing_revision();
    if (open.sharing_revision == UINT64_MAX ||
        (open.sharing_revision != revision && open.shared.any())) {
        const Key key{chunk_slot(file.object(), open.number), open.stamp};
        open.shared = open.stamp != no_stamp ? TRY(store_.records().shared_blocks(key, open.chunk))
                                             : BlockSet();
        open.sharing_revision = revision;
    }
    return {};
}

Result<OpenChunk*> Contents::own_chunk(Node& file, std::uint64_t number) {
    OpenChunk& open = *TRY(open_chunk(file, number));
    if (open.stamp != no_stamp && open.stamp != file.branch().stamp()) {
        TRY(file.branch().put(chunk_slot(file.object(), number), open.chunk.pack(), open.stamp));
        open.stamp = file.branch().stamp();
        open.sharing_revision = UINT64_MAX;
        note_changed_(file); // Comparing and pushing find a file's changes by its inode's.
    }
    TRY(renew_sharing(file, open));
    return &open;
}

Result<Contents::Extent> Contents::extent_at(Node& file, std::uint64_t block, bool for_writing) {
    OpenChunk& open = *TRY(open_chunk(file, block / chunk_blocks));
    const unsigned index = block % chunk_blocks;
    const Stretch* const stretch = open.chunk.from(index);
    if (stretch == nullptr || stretch->start() > index) {
        return Extent{.span = {0, (stretch != nullptr ? stretch->start() : chunk_blocks) - index}};
    }
    unsigned end = stretch->end();
    bool is_ours = for_writing && open.stamp == file.branch().stamp();
    if (is_ours) {
        TRY(renew_sharing(file, open));
        if (open.shared.any()) {
            is_ours = !open.shared[index];
            for (end = index + 1; end < stretch->end() && open.shared[end] != is_ours;) {
                ++end;
            }
        }
    }
    return Extent{stretch->unwritten != 0 ? Extent::State::unwritten : Extent::State::written,
                  is_ours, stretch->part(index, end).span()};
}

// The first from `number` on that may have a record. It is `reach` or more if none has.
Result<std::uint64_t> Contents::next_chunk(const Node& file, std::uint64_t number) {
    if (number + most_chunks_to_probe >= file.inode.reach) {
        return number;
    }
    const std::vector<Slot> next = TRY(file.branch().slots(
        chunk_slot(file.object(), number), chunk_slot(file.object(), file.inode.reach - 1), 1));
    return next.empty() ? file.inode.reach : next.front().field - field::chunks_base;
}

Result<volume::Piece> Contents::locate(Node& file, Offset offset, bool for_writing) {
    if (file.appendix != nullptr) [[unlikely]] {
        if (const std::optional<Piece> piece = file.appendix->locate(offset)) {
            return *piece;
        }
    }
    const Extent extent = TRY(extent_at(file, offset / block_size, for_writing));
    const Offset skipped = offset % block_size;
    const Offset length = extent.span.count * block_size - skipped;
    if (extent.state == Extent::State::written) {
        return for_writing && !extent.is_ours
                   ? Piece::kept(length)
                   : Piece::stored(extent.span.offset() + skipped, length);
    }
    if (file.open_chunk.stamp != no_stamp) {
        return Piece::hole(length);
    }
    const std::uint64_t next = TRY(next_chunk(file, offset / chunk_size + 1));
    return Piece::hole((next < file.inode.reach ? next * chunk_size : fs::max_offset) - offset);
}

// A file that can't go on where it ends starts anew with as much headroom as it has blocks. So its
// extents double, however many others grow at the same time.
Result<Span> Contents::hold_for(Node& file, std::uint64_t block, std::uint64_t count) {
    Block goal = 0;
    if (block != 0) {
        const Extent before = TRY(extent_at(file, block - 1, false));
        goal = before.state != Extent::State::hole ? before.span.start + 1 : 0;
    }
    const bool appends = goal != 0 && block >= file.inode.size / block_size;
    return store_.space().hold(count, goal,
                               appends ? std::min(file.inode.blocks, most_headroom) : 0);
}

// `gone` has been cut from the open chunk, which is owned.
Result<void> Contents::release(Node& file, const Chunk& gone) {
    OpenChunk& open = file.open_chunk;
    for (const Span& span : gone.without(open.shared)) {
        TRY(store_.health().vital(store_.space().free(span)));
    }
    if (!gone.stretches().empty() && open.shared.any()) {
        open.shared &=
            ~Chunk::bits(gone.stretches().front().start(), gone.stretches().back().end());
    }
    file.inode.blocks -= std::min(file.inode.blocks, gone.count_blocks());
    return {};
}

Result<void> Contents::map(Node& file, std::uint64_t block, Span span, bool unwritten) {
    const std::uint64_t number = block / chunk_blocks;
    const unsigned index = block % chunk_blocks;
    OpenChunk& open = *TRY(store_.health().vital(own_chunk(file, number)));
    const Chunk old = open.chunk.cut(index, index + span.count);
    if (old.stretches().empty() || old.stretches().front().at != span.start) {
        TRY(release(file, old));
        store_.space().use(span);
        file.inode.blocks += span.count;
    }
    open.chunk.insert(Stretch::of(index, span, unwritten));
    file.inode.reach = std::max(file.inode.reach, number + 1);
    note_changed_(file);
    const Stamp replaced = std::exchange(open.stamp, file.branch().stamp());
    return file.branch().put(chunk_slot(file.object(), number), open.chunk.pack(), replaced);
}

Result<void> Contents::unmap(Node& file, std::uint64_t number, unsigned start, unsigned end) {
    OpenChunk& open = *TRY(open_chunk(file, number));
    const std::vector<Stretch>& stretches = open.chunk.stretches();
    if (const Stretch* first = open.chunk.from(start); first == nullptr || first->start() >= end) {
        return {};
    }
    const Slot slot = chunk_slot(file.object(), number);
    note_changed_(file);
    if (start <= stretches.front().start() && stretches.back().end() <= end) {
        file.inode.blocks -= std::min(file.inode.blocks, open.chunk.count_blocks());
        const Chunk gone = std::move(open.chunk);
        open = {.number = number, .chunk = {}, .shared = {}};
        return file.branch().erase(slot, &gone);
    }
    TRY(own_chunk(file, number));
    TRY(release(file, open.chunk.cut(start, end)));
    return file.branch().put(slot, open.chunk.pack(), open.stamp);
}

Result<void> Contents::drop_blocks(Node& file, std::uint64_t first, std::uint64_t end) {
    std::uint64_t number = first / chunk_blocks;
    for (bool is_first = true; file.inode.blocks != 0; is_first = false, ++number) {
        // Within a run of chunks that have records, the next is known without a scan.
        if (!is_first &&
            (number >= file.inode.reach || TRY(open_chunk(file, number))->stamp == no_stamp)) {
            number = TRY(next_chunk(file, number));
        }
        const std::uint64_t start = number * chunk_blocks;
        if (number >= file.inode.reach || start >= end) {
            break;
        }
        if (!is_first) {
            TRY(store_.pause());
        }
        TRY(unmap(file, number, std::max(first, start) - start,
                  std::min<std::uint64_t>(end - start, chunk_blocks)));
    }
    if (end >= file.inode.reach * chunk_blocks) {
        file.inode.reach = std::min(file.inode.reach, (first + chunk_blocks - 1) / chunk_blocks);
    }
    return {};
}

} // namespace store
