#include "servers/qcow2/compressed.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

namespace qcow2 {
namespace {

constexpr Offset kept_bytes = 1 * mib;
constexpr std::size_t max_kept = 16;

// Both say whether `packed` begins with exactly a cluster. What follows that is another's.
bool inflates(ConstBytes packed, Bytes cluster) {
    z_stream stream{.next_in = reinterpret_cast<const Bytef*>(packed.data()),
                    .avail_in = uInt(packed.size()),
                    .next_out = reinterpret_cast<Bytef*>(cluster.data()),
                    .avail_out = uInt(cluster.size())};
    if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) {
        return false;
    }
    const bool has_ended = inflate(&stream, Z_FINISH) == Z_STREAM_END;
    inflateEnd(&stream);
    return has_ended && stream.avail_out == 0;
}

// The check of the magic number keeps the library's decoders for its early formats out of reach.
bool has_zstd_frames(ConstBytes packed, Bytes cluster) {
    while (!cluster.empty()) {
        if (packed.size() < 4 ||
            std::byteswap(load<std::uint32_t>(packed, 0)) != ZSTD_MAGICNUMBER) {
            return false;
        }
        const std::size_t frame = ZSTD_findFrameCompressedSize(packed.data(), packed.size());
        if (ZSTD_isError(frame) != 0) {
            return false;
        }
        const std::size_t made =
            ZSTD_decompress(cluster.data(), cluster.size(), packed.data(), frame);
        if (ZSTD_isError(made) != 0) {
            return false;
        }
        packed = packed.subspan(frame);
        cluster = cluster.subspan(made);
    }
    return true;
}

} // namespace

Result<ConstBytes> Unpacker::unpack(Extent packed) {
    const auto found = std::ranges::find_if(kept_, [&](const Cluster& each) {
        return each.packed.offset == packed.offset && each.packed.length == packed.length;
    });
    if (found != kept_.end()) {
        kept_.splice(kept_.begin(), kept_, found);
        return found->bytes;
    }
    if (kept_.size() < std::clamp(kept_bytes >> header_.cluster_bits, Offset{1}, max_kept)) {
        kept_.emplace_front().bytes.resize(header_.cluster_size());
    } else {
        kept_.splice(kept_.begin(), kept_, std::prev(kept_.end()));
    }
    Cluster& cluster = kept_.front();
    cluster.packed = {};
    // The file may end within the last sector.
    std::vector<std::byte> input(
        std::min(packed.length, file_.size() - std::min(file_.size(), packed.offset)));
    TRY(file_.read(packed.offset, input));
    if (!(header_.uses_zstd ? has_zstd_frames : inflates)(input, cluster.bytes)) {
        return health_.damage("the compressed bytes at " + std::to_string(packed.offset) +
                              " don't unpack to exactly one cluster");
    }
    cluster.packed = packed;
    return cluster.bytes;
}

} // namespace qcow2
