// libext2fs, and the I/O manager through which it reaches a volume.
#pragma once

#include <ext2fs/ext2fs.h>
#undef clamp // Newer versions define it as a macro.

#include <algorithm>
#include <cstring>
#include <memory>
#include <string>

#include "libfs/volume/format.h"

namespace ext {

using block::Device;
using fs::Bytes;
using fs::ConstBytes;
using fs::Error;
using fs::fail;
using fs::Offset;
using fs::Result;
using volume::Time;

using Block = std::uint64_t;
using Number = ext2_ino_t; // of an inode
using Superblock = ext2_super_block;

// The error is a sentence for the user.
template <typename T>
using Explained = std::expected<T, std::string>;

constexpr Time second = 1'000'000'000;

template <typename T>
[[nodiscard]] Bytes bytes_of(T& value) {
    return std::as_writable_bytes(std::span(&value, 1));
}

[[nodiscard]] inline std::uint32_t crc32c(std::uint32_t seed, ConstBytes bytes) {
    return ext2fs_crc32c_le(seed, reinterpret_cast<const unsigned char*>(bytes.data()),
                            bytes.size());
}

// The code that the library hands back when its Channel has failed.
constexpr errcode_t channel_failure = EXT2_ET_SHORT_READ;

// The library's own words for one of its errors.
[[nodiscard]] std::string explain(errcode_t code);

struct FreeLibrary {
    void operator()(ext2_filsys library) const { ext2fs_free(library); }
};
// The library's handle of a volume. Its end writes nothing.
using Library = std::unique_ptr<struct_ext2_filsys, FreeLibrary>;

// What the library takes for its device. It must outlive the Library.
class Channel {
public:
    [[nodiscard]] virtual Result<void> read(Offset offset, Bytes bytes) = 0;
    [[nodiscard]] virtual Result<void> write(Offset offset, ConstBytes bytes) = 0;
    [[nodiscard]] virtual Result<void> clear(Offset offset, Offset length) = 0;
    [[nodiscard]] virtual Result<void> flush() = 0;

    // Reads the superblock and the group descriptors, and judges neither features nor checksums.
    [[nodiscard]] std::expected<Library, errcode_t> open_library();
    // Lays a new volume out, in memory.
    [[nodiscard]] std::expected<Library, errcode_t> start_library(Superblock& wishes);

protected:
    ~Channel() = default;
};

} // namespace ext
