// The blocks of a JBD2 journal. Unlike the rest of the volume, they are big-endian.
#pragma once

#include <bit>

#include "servers/ext/layout/library.h"

namespace ext::jbd2 {

template <typename T>
struct Field {
    std::size_t offset;

    [[nodiscard]] T of(ConstBytes bytes) const {
        T value;
        std::memcpy(&value, bytes.subspan(offset, sizeof value).data(), sizeof value);
        return std::byteswap(value);
    }
    void set(Bytes bytes, T value) const {
        value = std::byteswap(value);
        std::memcpy(bytes.subspan(offset, sizeof value).data(), &value, sizeof value);
    }
};
using Word = Field<std::uint32_t>;

// Each block but the copies starts with these. A copy that would is escaped: it starts with zeros.
namespace header {
constexpr Word magic{0}, kind{4}, sequence{8};
constexpr std::size_t size = 12;
} // namespace header
constexpr std::uint32_t magic = 0xc03b3998;
enum Kind : std::uint8_t { descriptor = 1, commit, superblock_v1, superblock_v2, revocation };

namespace super {
constexpr Word block_size{12}, blocks{16}, first{20}, sequence{24}, start{28}, error{32};
constexpr Word compatible{36}, incompatible{40}, read_only{44}, users{64};
constexpr Word fast_commit_blocks{84}, checksum{252};
constexpr Field<std::uint8_t> checksum_kind{80};
constexpr std::size_t uuid = 48, size = 1024;
} // namespace super
constexpr std::size_t uuid_size = 16;

constexpr std::uint32_t has_checksum_v1 = 1; // compatible, unlike those below
constexpr std::uint32_t has_revocations = 1, has_64_bits = 2, has_async_commit = 4,
                        has_checksum_v2 = 8, has_checksum_v3 = 16, has_fast_commit = 32;
constexpr std::uint8_t kind_crc32 = 1, kind_crc32c = 4;

// A descriptor has one for each copy that follows it.
namespace tag {
constexpr Word block{0}, block_high{8}, checksum_v3{12};
constexpr Field<std::uint16_t> checksum_v2{4}, flags{6};
constexpr std::uint16_t escaped = 1, same_uuid = 2, last = 8;
} // namespace tag

namespace committed {
constexpr Field<std::uint8_t> checksum_kind{12}, checksum_size{13};
constexpr Word checksum{16}, nanoseconds{56};
constexpr Field<std::uint64_t> seconds{48};
} // namespace committed

namespace revoked {
constexpr Word used_bytes{12};
constexpr std::size_t start = 16;
} // namespace revoked

// How a journal's features shape its blocks.
struct Dialect {
    std::uint32_t incompatible = 0;
    std::uint32_t seed = 0; // of checksums v2 and v3

    [[nodiscard]] bool has(std::uint32_t features) const { return (incompatible & features) != 0; }
    [[nodiscard]] bool has_checksums() const { return has(has_checksum_v2 | has_checksum_v3); }
    [[nodiscard]] std::size_t address_size() const { return has(has_64_bits) ? 8 : 4; }
    [[nodiscard]] std::size_t tag_size() const {
        return has(has_checksum_v3) ? 16 : 4 + address_size() + (has(has_checksum_v2) ? 2 : 0);
    }
    // A descriptor or a revocation ends with its checksum.
    [[nodiscard]] std::size_t tail_size() const { return has_checksums() ? 4 : 0; }

    // Of `rest` in a transaction, after the four bytes of `start`.
    [[nodiscard]] std::uint32_t copy_checksum(std::uint32_t sequence, std::uint32_t start,
                                              ConstBytes rest) const {
        std::array words = {std::byteswap(sequence), std::byteswap(start)};
        const std::uint32_t sum = crc32c(crc32c(seed, bytes_of(words)), rest);
        return has(has_checksum_v3) ? sum : sum & 0xffff;
    }
};

// The CRC of a block that has it in `field`, which this leaves zero.
[[nodiscard]] inline std::uint32_t own_checksum(std::uint32_t seed, Bytes block, Word field) {
    field.set(block, 0);
    return crc32c(seed, block);
}

[[nodiscard]] inline bool has_own_checksum(std::uint32_t seed, Bytes block, Word field) {
    const std::uint32_t stated = field.of(block);
    return own_checksum(seed, block, field) == stated;
}

} // namespace ext::jbd2
