// Compressed clusters. The last few stay unpacked, since a format reads one in many small pieces.
#pragma once

#include <list>

#include "servers/qcow2/header.h"

namespace qcow2 {

class Unpacker {
public:
    Unpacker(File& file, const Header& header, block::Health& health)
        : file_(file), header_(header), health_(health) {}

    // The cluster that `packed` holds, until the next call. Any other amount of bytes is damage.
    [[nodiscard]] Result<ConstBytes> unpack(Extent packed);

private:
    // Nothing compressed is ever written, so the place identifies the bytes.
    struct Cluster {
        Extent packed;
        std::vector<std::byte> bytes;
    };

    File& file_;
    const Header& header_;
    block::Health& health_;
    std::list<Cluster> kept_; // the latest first
};

} // namespace qcow2
