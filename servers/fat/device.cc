#include "servers/fat/device.h"

#include <algorithm>
#include <array>

namespace fat {

Result<void> write_zeros(Device& device, Offset offset, Offset length) {
    // Not const, so that it takes no room in the program's file.
    static std::array<std::byte, 65536> zeros;
    while (length > 0) {
        const Offset piece = std::min<Offset>(length, zeros.size());
        TRY(device.write(offset, ConstBytes(zeros).first(piece)));
        offset += piece;
        length -= piece;
    }
    return {};
}

} // namespace fat
