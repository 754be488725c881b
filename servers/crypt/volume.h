// The plain bytes of an unlocked volume, at any offset and size. It keeps none between calls, and
// touches nothing of the device outside the segment.
#pragma once

#include "servers/crypt/unlock.h"
#include "servers/crypt/xts.h"

namespace luks {

class Volume {
public:
    // `staging` is private memory of whole 4096-byte sectors; its size is the largest request that
    // the device gets. Clients' buffers are shared, so no cipher ever works in those.
    Volume(Device& device, const Unlocked& unlocked, Bytes staging, Aes aes = best_aes());

    [[nodiscard]] Offset size() const { return segment_.bytes.length; }

    // These stop at the volume's end. After an error midway they give the count so far.
    [[nodiscard]] fs::Result<std::size_t> read(Offset offset, Bytes buffer);
    [[nodiscard]] fs::Result<std::size_t> write(Offset offset, ConstBytes data);

    // The device's bytes that a write to `range` changes.
    [[nodiscard]] fs::Result<Extent> sectors_under(Extent range) const;

private:
    // As much of a request as the staging memory takes.
    struct Piece {
        Offset start;  // of its first sector
        Bytes sectors; // in the staging memory
        Bytes wanted;  // in `sectors`
    };

    [[nodiscard]] Extent whole_sectors(Extent range) const;
    [[nodiscard]] Piece piece_at(Offset offset, std::size_t length) const;
    [[nodiscard]] std::uint64_t tweak_at(Offset offset) const;
    [[nodiscard]] fs::Result<void> load(Offset offset, Bytes sectors);
    [[nodiscard]] fs::Result<void> store(const Piece& piece, ConstBytes data);

    Device& device_;
    Segment segment_;
    Bytes staging_;
    Xts cipher_;
};

} // namespace luks
