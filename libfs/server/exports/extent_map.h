// Which bytes of an object a capability reaches, and at which of its own offsets.
//
// The capability's offsets [start, end) are cut into pieces, each a run of the object's bytes.
// A child's map is composed with its parent's when it is made, so a read through a stack of any
// depth costs one search.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "libfs/common/types.h"

namespace fs {

class ExtentMap {
public:
    // An object of `size` bytes, seen as it is.
    static ExtentMap identity(Offset size);

    // The map of a child that sees `extents` of this one, end to end from `start`. It ends early
    // rather than have more than `max_pieces`.
    [[nodiscard]] Result<ExtentMap> compose(Offset start, std::span<const Extent> extents,
                                            std::size_t max_pieces) const;

    // The object's bytes from `offset` to the end of its piece.
    [[nodiscard]] std::optional<Extent> locate(Offset offset) const {
        if (offset < start_ || offset >= end_) {
            return std::nullopt;
        }
        // Most files are in one piece, and need no search.
        const Piece& piece = offset < pieces_.front().end
                                 ? pieces_.front()
                                 : *std::ranges::upper_bound(pieces_, offset, {}, &Piece::end);
        const Offset length = piece.end - offset;
        return Extent{piece.object_end - length, length};
    }

    // Where the piece begins that has `offset`, which must be in the map.
    [[nodiscard]] Offset piece_start(Offset offset) const {
        const auto piece = std::ranges::upper_bound(pieces_, offset, {}, &Piece::end);
        return piece == pieces_.begin() ? start_ : piece[-1].end;
    }

    [[nodiscard]] Offset start() const { return start_; }
    [[nodiscard]] Offset end() const { return end_; }
    [[nodiscard]] std::size_t size() const { return pieces_.size(); }
    [[nodiscard]] std::vector<Extent> extents() const;

private:
    struct Piece {
        Offset end;
        Offset object_end;
    };

    explicit ExtentMap(Offset start) : start_(start), end_(start) {}
    [[nodiscard]] bool append(Extent extent, std::size_t max_pieces);

    Offset start_;
    Offset end_;
    std::vector<Piece> pieces_;
};

} // namespace fs
