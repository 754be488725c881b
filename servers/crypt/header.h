// What a LUKS1 or LUKS2 header says, in one form. Nothing on a volume is trusted.
#pragma once

#include <expected>
#include <string>
#include <vector>

#include "libfs/block/device.h"

namespace luks {

using block::Device; // the encrypted volume, header and all
using fs::Bytes;
using fs::ConstBytes;
using fs::Extent;
using fs::Offset;

// The error is a sentence for the user.
template <typename T>
using Explained = std::expected<T, std::string>;
using Refusal = std::unexpected<std::string>;

// Tweaks count in this unit whatever the sector size, and keyslots have such sectors.
inline constexpr Offset small_sector = 512;

enum class Hash : std::uint8_t { sha1, sha224, sha256, sha384, sha512 };

struct Derivation {
    enum class Kind : std::uint8_t { pbkdf2, argon2i, argon2id };

    Kind kind = Kind::pbkdf2;
    Hash hash = Hash::sha256; // PBKDF2's
    std::uint32_t iterations = 0;
    std::uint32_t memory_kib = 0; // Argon2's, as are the lanes
    std::uint32_t lanes = 0;
    std::vector<std::byte> salt;
};

// Holds the volume key, spread over `stripes` stripes and encrypted with a derived key.
struct Keyslot {
    static constexpr std::size_t stripes = 4000; // the only number that either format allows

    unsigned number = 0;
    Derivation derivation;
    std::size_t derived_key_size = 0;
    std::size_t volume_key_size = 0;
    Hash diffusion = Hash::sha256;
    Offset offset = 0;

    [[nodiscard]] std::size_t material_size() const {
        return (volume_key_size * stripes + small_sector - 1) / small_sector * small_sector;
    }
};

// The encrypted data: whole sectors, inside the device, behind all headers and keyslots.
struct Segment {
    Extent bytes{};
    Offset sector_size = small_sector;
    std::uint64_t first_tweak = 0;
};

struct Header {
    Segment segment;
    std::vector<Keyslot> keyslots; // at least one, in the order in which to try them
    Derivation digest_derivation;  // turns the volume key into `digest`
    std::vector<std::byte> digest;
    std::vector<std::string> warnings; // damage that was got around, and keyslots left out
};

[[nodiscard]] Explained<Header> read_header(Device& device);

} // namespace luks
