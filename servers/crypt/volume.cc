#include "servers/crypt/volume.h"

#include <algorithm>

#include "libfs/common/result.h"

namespace luks {

using fs::Result;

Volume::Volume(Device& device, const Unlocked& unlocked, Bytes staging, Aes aes)
    : device_(device), segment_(unlocked.segment), staging_(staging),
      cipher_(unlocked.key.bytes(), segment_.sector_size, aes) {}

Result<std::size_t> Volume::read(Offset offset, Bytes buffer) {
    std::size_t done = 0;
    while (done < buffer.size() && offset + done < size()) {
        const Piece piece = piece_at(offset + done, buffer.size() - done);
        if (const Result<void> loaded = load(piece.start, piece.sectors); !loaded) {
            return done != 0 ? Result<std::size_t>(done) : fs::fail(loaded.error());
        }
        std::ranges::copy(piece.wanted, &buffer[done]);
        done += piece.wanted.size();
    }
    return done;
}

Result<std::size_t> Volume::write(Offset offset, ConstBytes data) {
    if (offset >= size() && !data.empty()) {
        return fs::fail(fs::Error::no_space);
    }
    std::size_t done = 0;
    while (done < data.size() && offset + done < size()) {
        const Piece piece = piece_at(offset + done, data.size() - done);
        if (const auto stored = store(piece, data.subspan(done, piece.wanted.size())); !stored) {
            return done != 0 ? Result<std::size_t>(done) : fs::fail(stored.error());
        }
        done += piece.wanted.size();
    }
    return done;
}

Result<Extent> Volume::sectors_under(Extent range) const {
    if (range.offset > size() || range.length > size() - range.offset) {
        return fs::fail(fs::Error::out_of_range);
    }
    const Extent sectors = whole_sectors(range);
    return Extent{segment_.bytes.offset + sectors.offset, sectors.length};
}

Extent Volume::whole_sectors(Extent range) const {
    const Offset mask = segment_.sector_size - 1;
    const Offset start = range.offset & ~mask;
    return {start, ((range.offset + range.length + mask) & ~mask) - start};
}

Volume::Piece Volume::piece_at(Offset offset, std::size_t length) const {
    const Offset head = offset % segment_.sector_size;
    length = std::min({length, size() - offset, staging_.size() - head});
    const Extent sectors = whole_sectors({offset, length});
    return {sectors.offset, staging_.first(sectors.length), staging_.subspan(head, length)};
}

std::uint64_t Volume::tweak_at(Offset offset) const {
    return segment_.first_tweak + offset / small_sector;
}

Result<void> Volume::load(Offset offset, Bytes sectors) {
    TRY(device_.read(segment_.bytes.offset + offset, sectors));
    cipher_.decrypt(tweak_at(offset), sectors);
    return {};
}

// The rest of a sector encrypts to the bytes that it had, so a torn write harms no neighbour.
Result<void> Volume::store(const Piece& piece, ConstBytes data) {
    const Offset sector = segment_.sector_size;
    const bool has_head = piece.wanted.begin() != piece.sectors.begin();
    const bool has_tail = piece.wanted.end() != piece.sectors.end();
    if (has_head) {
        TRY(load(piece.start, piece.sectors.first(sector)));
    }
    if (has_tail && !(has_head && piece.sectors.size() == sector)) {
        TRY(load(piece.start + piece.sectors.size() - sector, piece.sectors.last(sector)));
    }
    std::ranges::copy(data, piece.wanted.begin());
    cipher_.encrypt(tweak_at(piece.start), piece.sectors);
    return device_.write(segment_.bytes.offset + piece.start, piece.sectors);
}

} // namespace luks
