#include "servers/store/layout/chain.h"

#include <ranges>

#include "servers/store/layout/packing.h"

namespace store {

// From the end, since a link has the checksum of the piece that it leads to.
Result<Link> write_chain(block::Device& device, const Spans& spans, std::string_view bytes) {
    Link next;
    for (const Span& span : std::views::reverse(spans)) {
        const std::size_t length = std::min(bytes.size(), span.count * block_size - sizeof next);
        if (length == 0) {
            break;
        }
        std::string piece(bytes_of(next));
        piece += bytes.substr(bytes.size() - length);
        bytes.remove_suffix(length);
        next = {span.start, piece.size(), checksum(piece)};
        piece.resize(blocks_for(piece.size()) * block_size);
        TRY(write_at(device, span.offset(), piece));
    }
    return next;
}

Result<Chain> read_chain(block::Device& device, Span heap, Link link) {
    Chain chain;
    while (link.bytes != 0) {
        const Span span{link.start, blocks_for(link.bytes)};
        if (link.bytes <= sizeof link ||
            link.bytes - sizeof link > most_chain_bytes - chain.bytes.size() ||
            !heap.contains(span)) {
            return fail(Error::input_output);
        }
        std::string piece(link.bytes, '\0');
        TRY(read_at(device, span.offset(), piece));
        if (checksum(piece) != link.checksum) {
            return fail(Error::input_output);
        }
        chain.spans.push_back(span);
        chain.bytes.append(piece, sizeof link);
        link = load<Link>(piece);
    }
    return chain;
}

} // namespace store
