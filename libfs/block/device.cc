#include "libfs/block/device.h"

#include <algorithm>
#include <array>

namespace block {

fs::Result<void> write_zeros(Device& device, fs::Offset offset, fs::Offset length) {
    // Not const, so that it takes no room in the program's file.
    static std::array<std::byte, 65536> zeros;
    while (length > 0) {
        const fs::Offset piece = std::min<fs::Offset>(length, zeros.size());
        TRY(device.write(offset, fs::ConstBytes(zeros).first(piece)));
        offset += piece;
        length -= piece;
    }
    return {};
}

} // namespace block
