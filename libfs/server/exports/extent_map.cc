#include "libfs/server/exports/extent_map.h"

namespace fs {

ExtentMap ExtentMap::identity(Offset size) {
    ExtentMap map(0);
    map.end_ = size;
    map.pieces_.push_back({size, size});
    return map;
}

bool ExtentMap::append(Extent extent, std::size_t max_pieces) {
    if (pieces_.empty() || pieces_.back().object_end != extent.offset) {
        if (pieces_.size() == max_pieces) {
            return false;
        }
        pieces_.emplace_back();
    }
    end_ += extent.length;
    pieces_.back() = {end_, extent.offset + extent.length};
    return true;
}

Result<ExtentMap> ExtentMap::compose(Offset start, std::span<const Extent> extents,
                                     std::size_t max_pieces) const {
    if (extents.empty() || start >= max_offset) {
        return fail(Error::invalid_argument);
    }
    Offset room = max_offset - start;
    for (const Extent& extent : extents) {
        if (extent.offset < start_ || extent.offset > end_ ||
            extent.length > end_ - extent.offset) {
            return fail(Error::out_of_range);
        }
        if (extent.length == 0 || extent.length > room) {
            return fail(Error::invalid_argument);
        }
        room -= extent.length;
    }
    ExtentMap child(start);
    for (const Extent& extent : extents) {
        const Offset end = extent.offset + extent.length;
        auto piece = std::ranges::upper_bound(pieces_, extent.offset, {}, &Piece::end);
        for (Offset at = extent.offset; at < end; at = piece->end, ++piece) {
            const Extent run{piece->object_end - (piece->end - at), std::min(piece->end, end) - at};
            if (!child.append(run, max_pieces)) {
                return child;
            }
        }
    }
    return child;
}

std::vector<Extent> ExtentMap::extents() const {
    std::vector<Extent> extents;
    extents.reserve(pieces_.size());
    Offset at = start_;
    for (const Piece& piece : pieces_) {
        extents.push_back({piece.object_end - (piece.end - at), piece.end - at});
        at = piece.end;
    }
    return extents;
}

} // namespace fs
