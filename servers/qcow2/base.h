// What all parts of the server share, and what they need from the world around them.
#pragma once

#include <algorithm>
#include <bit>
#include <cstring>
#include <string>
#include <vector>

#include "libfs/block/device.h"
#include "libfs/block/health.h"
#include "libfs/block/zeros.h"

namespace qcow2 {

using block::is_all_zeros;
using fs::Bytes;
using fs::ConstBytes;
using fs::Error;
using fs::Extent;
using fs::fail;
using fs::Offset;
using fs::Result;

// The error is a sentence for the user.
template <typename T>
using Explained = std::expected<T, std::string>;
using Refusal = std::unexpected<std::string>;

// The file that holds the image.
class File : public block::Device {
public:
    // New bytes read as zeros. A block device or a partition refuses.
    [[nodiscard]] virtual Result<void> resize(Offset size) = 0;
};

class Environment : public block::Observer {
public:
    // Comes before a range of the disk moves to another place.
    virtual void take_routes_back(Extent range) = 0;
};

constexpr Offset kib = 1024;
constexpr Offset mib = 1024 * kib;

constexpr Offset end_of(Extent range) {
    return range.offset + range.length;
}
constexpr Offset round_down(Offset value, Offset power_of_two) {
    return value & ~(power_of_two - 1);
}
constexpr Offset round_up(Offset value, Offset power_of_two) {
    return round_down(value + power_of_two - 1, power_of_two);
}

// All numbers of the format are big-endian.
template <typename Number>
[[nodiscard]] Number load(ConstBytes bytes, std::size_t at) {
    Number number;
    std::memcpy(&number, bytes.subspan(at, sizeof number).data(), sizeof number);
    return std::byteswap(number);
}

template <typename Number>
void store(Bytes bytes, std::size_t at, std::type_identity_t<Number> number) {
    number = std::byteswap(number);
    std::memcpy(bytes.subspan(at, sizeof number).data(), &number, sizeof number);
}

inline void append(std::vector<Extent>& extents, Extent extent) {
    if (!extents.empty() && end_of(extents.back()) == extent.offset) {
        extents.back().length += extent.length;
    } else {
        extents.push_back(extent);
    }
}

// Calls `visit` with each piece of a range of the file, and its offset in the range.
template <typename Visit>
[[nodiscard]] Result<void> read_in_pieces(File& file, Extent range, Visit visit) {
    std::vector<std::byte> buffer(std::min(range.length, 64 * kib));
    for (Offset done = 0; done < range.length; done += buffer.size()) {
        const Bytes piece = Bytes(buffer).first(std::min(buffer.size(), range.length - done));
        TRY(file.read(range.offset + done, piece));
        TRY(visit(piece, done));
    }
    return {};
}

[[nodiscard]] inline Result<void> copy(File& file, Extent from, Offset to) {
    return read_in_pieces(file, from,
                          [&](Bytes piece, Offset done) { return file.write(to + done, piece); });
}

} // namespace qcow2
