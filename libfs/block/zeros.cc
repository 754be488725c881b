#include "libfs/block/zeros.h"

#include <algorithm>
#include <cstring>
#include <vector>

namespace block {

bool is_all_zeros(fs::ConstBytes bytes) {
    // The first is zero, and each equals the next.
    return bytes.empty() || (bytes[0] == std::byte{0} &&
                             std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

fs::Result<void> make_zero(Device& device, fs::Offset offset, fs::Offset length) {
    std::vector<std::byte> buffer(65536);
    while (length > 0) {
        const fs::Bytes piece =
            fs::Bytes(buffer).first(std::min<fs::Offset>(length, buffer.size()));
        if (!device.read(offset, piece) || !is_all_zeros(piece)) {
            TRY(write_zeros(device, offset, piece.size()));
        }
        offset += piece.size();
        length -= piece.size();
    }
    return {};
}

} // namespace block
