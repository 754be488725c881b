#include "servers/store/history/whole_chunk.h"

namespace store {

bool WholeChunk::is_possible() const {
    unsigned end = 0;
    Offset written = 0;
    for (const Part& part : shape) {
        if (part.first < end || part.last < part.first || part.unwritten > 1) {
            return false;
        }
        end = part.last + 1;
        written += part.unwritten != 0 ? 0 : (end - part.first) * block_size;
    }
    return end != 0 && bytes.size() <= written;
}

Result<WholeChunk> read_chunk(Branch& branch, Slot slot, Offset file_size) {
    const Chunk chunk = TRY(branch.chunk_at(slot));
    const Offset size = file_size - std::min(file_size, start_of_chunk(slot));
    WholeChunk whole;
    for (const Stretch& stretch : chunk.stretches()) {
        const WholeChunk::Part part{static_cast<std::uint8_t>(stretch.first),
                                    static_cast<std::uint8_t>(stretch.last),
                                    static_cast<std::uint8_t>(stretch.unwritten)};
        if (!whole.shape.empty() && whole.shape.back().last + 1 == part.first &&
            whole.shape.back().unwritten == part.unwritten) {
            whole.shape.back().last = part.last;
        } else {
            whole.shape.push_back(part);
        }
        const Offset start = stretch.start() * block_size;
        if (part.unwritten == 0 && start < size) {
            const std::size_t done = whole.bytes.size();
            whole.bytes.resize(done + std::min(stretch.end() * block_size, size) - start);
            TRY(read_at(branch.store().device(), stretch.span().offset(),
                        std::span(whole.bytes).subspan(done)));
        }
    }
    return whole;
}

Result<void> write_chunk(Branch& branch, Slot slot, WholeChunk whole, bool moves) {
    Store& store = branch.store();
    std::uint64_t blocks = 0;
    std::uint64_t written = 0;
    for (const WholeChunk::Part& part : whole.shape) {
        blocks += part.last + 1 - part.first;
        written += part.unwritten != 0 ? 0 : part.last + 1 - part.first;
    }
    if (TRY(store.make_room(blocks, moves)) < blocks) {
        return fail(Error::no_space);
    }
    whole.bytes.resize(written * block_size);
    Chunk chunk;
    const auto fill = [&]() -> Result<void> {
        std::string_view bytes = whole.bytes;
        Block goal = 0;
        for (const WholeChunk::Part& part : whole.shape) {
            for (unsigned index = part.first; index <= part.last;) {
                const Span span = TRY(store.space().hold(part.last + 1 - index, goal));
                chunk.insert(Stretch::of(index, span, part.unwritten != 0));
                index += span.count;
                goal = span.end();
                if (part.unwritten == 0) {
                    TRY(write_at(store.device(), span.offset(),
                                 bytes.substr(0, span.count * block_size)));
                    bytes.remove_prefix(span.count * block_size);
                }
            }
        }
        return TRY(branch.find(slot)) ? branch.erase(slot) : Result<void>();
    };
    const Result<void> filled = fill();
    for (const Stretch& stretch : chunk.stretches()) {
        filled ? store.space().use(stretch.span()) : store.space().give_back(stretch.span());
    }
    return filled ? branch.put(slot, chunk.pack()) : filled;
}

Result<void> read_blocks(Store& store, const Chunk& chunk, std::span<char> bytes) {
    std::ranges::fill(bytes, 0);
    for (const Stretch& stretch : chunk.stretches()) {
        const Offset start = stretch.start() * block_size;
        if (stretch.unwritten == 0 && start < bytes.size()) {
            const Offset end = std::min<Offset>(stretch.end() * block_size, bytes.size());
            TRY(read_at(store.device(), stretch.span().offset(),
                        bytes.subspan(start, end - start)));
        }
    }
    return {};
}

} // namespace store
