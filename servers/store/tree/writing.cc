// Writing, cutting, punching and allocating. Bytes reach the device before their blocks are mapped.
#include "servers/store/tree/contents.h"

namespace store {
namespace {

constexpr std::array<std::byte, block_size> zeros{};

} // namespace

// The bytes [from, to) of `span` become what `old` has there. They lie within one block.
Result<void> Contents::fill(const Extent& old, Span span, Offset from, Offset to) {
    if (from >= to) {
        return {};
    }
    if (old.state != Extent::State::written) {
        return store_.device().write(span.offset() + from, std::span(zeros).first(to - from));
    }
    std::array<std::byte, block_size> buffer;
    const fs::Bytes bytes = std::span(buffer).first(to - from);
    TRY(store_.device().read(old.span.offset() + from, bytes));
    return store_.device().write(span.offset() + from, bytes);
}

// Writes as much as lies in one extent. It leaves the size alone.
Result<std::size_t> Contents::write_piece(Node& file, Offset offset, fs::ConstBytes data,
                                          block::Device& through) {
    const std::uint64_t block = offset / block_size;
    const Offset skipped = offset % block_size;
    TRY(own_chunk(file, block / chunk_blocks));
    const Extent old = TRY(extent_at(file, block, true));
    Span span{old.span.start, std::min(old.span.count, blocks_for(skipped + data.size()))};
    if (!old.is_ours) {
        span.count = TRY(store_.make_room(span.count));
        if (span.count == 0) {
            return fail(Error::no_space);
        }
        // Making room may have swept away all who shared the blocks. The copy then frees them.
        if (old.state == Extent::State::written && file.presenter != nullptr) {
            file.presenter->note_moving({block * block_size, span.count * block_size});
        }
        span = TRY(hold_for(file, block, span.count));
    }
    const Offset end = std::min(skipped + data.size(), span.count * block_size);
    const bool is_in_place = old.is_ours && old.state == Extent::State::written;
    const auto store_bytes = [&]() -> Result<void> {
        if (!is_in_place) {
            const Offset size = file.inode.size - std::min(file.inode.size, block * block_size);
            TRY(fill(old, span, 0, skipped));
            TRY(fill(old, span, end, std::min(size, span.count * block_size)));
        }
        return through.write(span.offset() + skipped, data.first(end - skipped));
    };
    if (const Result<void> stored = store_bytes(); !stored) {
        if (!old.is_ours) {
            store_.space().give_back(span);
        }
        return fail(stored.error());
    }
    if (!is_in_place) {
        TRY(map(file, block, span, false));
    }
    return end - skipped;
}

// Within one block.
Result<void> Contents::clear(Node& file, Offset offset, Offset end) {
    if (offset < end &&
        TRY(extent_at(file, offset / block_size, false)).state == Extent::State::written) {
        TRY(write_piece(file, offset, std::span(zeros).first(end - offset), store_.device()));
    }
    return {};
}

Result<void> Contents::finish_cut(Node& file) {
    if (file.inode.has(Inode::is_being_cut)) [[unlikely]] {
        TRY(drop_blocks(file, blocks_for(file.inode.size), UINT64_MAX));
        file.inode.flags &= ~Inode::is_being_cut;
        note_changed_(file);
    }
    return {};
}

// The file is to read as zeros from its end up to `new_start`.
Result<void> Contents::prepare_growth(Node& file, Offset new_start) {
    TRY(finish_cut(file));
    const Offset size = file.inode.size;
    return clear(file, size, std::min(new_start, blocks_for(size) * block_size));
}

Result<std::size_t> Contents::write(Node& file, Offset offset, fs::ConstBytes data,
                                    block::Device& through) {
    TRY(prepare_growth(file, offset));
    std::size_t done = 0;
    while (done < data.size()) {
        const Result<std::size_t> count =
            write_piece(file, offset + done, data.subspan(done), through);
        if (!count) {
            return done != 0 && count.error() == Error::no_space ? done : count;
        }
        done += *count;
        if (offset + done > file.inode.size) {
            file.inode.size = offset + done;
            note_changed_(file);
        }
    }
    return done;
}

// The size comes first. If a commit falls within a long cut and the power then fails, or if the
// room is used up, the blocks that are left go at the file's next change.
Result<void> Contents::resize(Node& file, Offset size) {
    if (size > file.inode.size) {
        TRY(prepare_growth(file, size));
    } else if (file.inode.blocks != 0) {
        file.inode.flags |= Inode::is_being_cut;
    }
    file.inode.size = size;
    note_changed_(file);
    const Result<void> cut = finish_cut(file);
    return cut == fail(Error::no_space) && !store_.health().failed() ? Result<void>() : cut;
}

Result<void> Contents::punch(Node& file, fs::Extent range) {
    TRY(finish_cut(file));
    const Offset size = file.inode.size;
    const Offset end = range.offset + range.length;
    const std::uint64_t first = blocks_for(range.offset);
    // The last block goes too if all that the file has of it is in the range.
    const std::uint64_t last = std::max(end >= size ? blocks_for(size) : 0, end / block_size);
    TRY(clear(file, range.offset, std::min({end, first * block_size, size})));
    if (last >= first) {
        TRY(clear(file, last * block_size, std::min(end, size)));
    }
    return last > first ? drop_blocks(file, first, last) : Result<void>();
}

// Shared blocks stay shared, as on other systems that have snapshots. If there is no room for all,
// what was added stays.
Result<void> Contents::allocate(Node& file, fs::Extent range) {
    TRY(finish_cut(file));
    std::uint64_t block = range.offset / block_size;
    const std::uint64_t end = blocks_for(range.offset + range.length);
    if (end - block > file.inode.blocks &&
        TRY(store_.make_room(end - block - file.inode.blocks)) < end - block - file.inode.blocks) {
        return fail(Error::no_space);
    }
    while (block < end) {
        const Extent extent = TRY(extent_at(file, block, false));
        std::uint64_t count = std::min(extent.span.count, end - block);
        if (extent.state == Extent::State::hole) {
            TRY(store_.pause());
            if (TRY(store_.make_room(count)) < count) {
                return fail(Error::no_space);
            }
            const Span span = TRY(hold_for(file, block, count));
            TRY(map(file, block, span, true));
            count = span.count;
        }
        block += count;
    }
    return {};
}

} // namespace store
