// Tells the versions apart, and reads LUKS1: 592 bytes of big-endian fields, with no checksum.
#include <algorithm>
#include <array>
#include <cctype>

#include "libfs/common/result.h"
#include "servers/crypt/fields.h"

namespace luks {
namespace {

constexpr std::size_t luks1_size = 592;
constexpr unsigned luks1_keyslots = 8;
// Iterations of PBKDF2, or KiB that Argon2 passes over: a minute or more on a fast machine, where
// cryptsetup aims at two seconds.
constexpr std::uint64_t max_work = 1 << 28;
constexpr std::uint32_t keyslot_enabled = 0x00ac71f3;
constexpr std::uint32_t keyslot_disabled = 0x0000dead;

// Both the digest and a keyslot have their salt and their iterations side by side.
Explained<Derivation> pbkdf2(Hash hash, ConstBytes salt, ConstBytes iterations,
                             const std::string& owner) {
    if (big_endian(iterations) == 0) {
        return damaged(owner + " has no iterations");
    }
    return checked_work({.hash = hash,
                         .iterations = static_cast<std::uint32_t>(big_endian(iterations)),
                         .salt = {salt.begin(), salt.end()}},
                        owner);
}

Explained<Keyslot> luks1_keyslot(ConstBytes record, Keyslot slot, Offset data_offset) {
    const std::string name = "keyslot " + std::to_string(slot.number);
    if (big_endian(record.first(4)) != keyslot_enabled) {
        return damaged(name + " is neither enabled nor disabled");
    }
    slot.derivation =
        TRY(pbkdf2(slot.diffusion, record.subspan(8, 32), record.subspan(4, 4), name));
    slot.offset = big_endian(record.subspan(40, 4)) * small_sector;
    if (big_endian(record.subspan(44, 4)) != Keyslot::stripes) {
        return damaged(name + " does not have 4000 stripes");
    }
    if (slot.offset < luks1_size || slot.offset + slot.material_size() > data_offset) {
        return damaged(name + " does not lie between the header and the data");
    }
    return slot;
}

Explained<Header> read_luks1(const Device& device, ConstBytes bytes) {
    TRY(check_cipher(std::string(text_in(bytes.subspan(8, 32))) + "-" +
                     std::string(text_in(bytes.subspan(40, 32)))));
    const Hash hash = TRY(hash_named(text_in(bytes.subspan(72, 32))));
    const Offset data_offset = big_endian(bytes.subspan(104, 4)) * small_sector;
    const std::size_t key_size = TRY(checked_key_size(big_endian(bytes.subspan(108, 4))));

    Header header;
    header.segment.bytes = TRY(rest_of(device, data_offset, small_sector));
    header.digest.assign(&bytes[112], &bytes[132]);
    header.digest_derivation =
        TRY(pbkdf2(hash, bytes.subspan(132, 32), bytes.subspan(164, 4), "the key digest"));
    for (unsigned number = 0; number < luks1_keyslots; ++number) {
        const ConstBytes record = bytes.subspan(208 + 48 * number, 48);
        if (big_endian(record.first(4)) != keyslot_disabled) {
            const Keyslot common{.number = number,
                                 .derived_key_size = key_size,
                                 .volume_key_size = key_size,
                                 .diffusion = hash};
            header.keyslots.push_back(TRY(luks1_keyslot(record, common, data_offset)));
        }
    }
    return header;
}

Explained<Header> read_either(Device& device) {
    std::array<std::byte, luks1_size> first{};
    if (!device.read(0, std::span(first).first(std::min<Offset>(first.size(), device.size())))) {
        return Refusal("the LUKS header can't be read: Input/output error");
    }
    const ConstBytes bytes = first;
    if (text_in(bytes.first(6)) == primary_magic && big_endian(bytes.subspan(6, 2)) == 1) {
        return device.size() < luks1_size ? damaged("it is cut short") : read_luks1(device, bytes);
    }
    return read_luks2(device); // which may have lost its first copy
}

} // namespace

Refusal damaged(const std::string& flaw) {
    return Refusal("the LUKS header is damaged: " + flaw);
}

std::string quoted(std::string_view text) {
    std::string shown(text.substr(0, 64));
    std::ranges::replace_if(shown, [](char each) { return each < ' ' || each > '~'; }, '?');
    return "'" + shown + "'";
}

std::uint64_t big_endian(ConstBytes bytes) {
    std::uint64_t value = 0;
    for (const std::byte each : bytes) {
        value = value << 8 | std::to_integer<std::uint64_t>(each);
    }
    return value;
}

std::string_view text_in(ConstBytes field) {
    const std::string_view text(reinterpret_cast<const char*>(field.data()), field.size());
    return text.substr(0, text.find('\0'));
}

Explained<Hash> hash_named(std::string_view name) {
    static constexpr std::array names{"sha1", "sha224", "sha256", "sha384", "sha512"};
    // cryptsetup stores the name as it was typed, and its libraries take "SHA-256" too.
    std::string plain;
    for (const char letter : name) {
        if (letter != '-') {
            plain += static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
        }
    }
    const auto* const found = std::ranges::find(names, plain);
    if (found == names.end()) {
        return Refusal("unsupported hash " + quoted(name) + ": only SHA-1 and SHA-2 are supported");
    }
    return static_cast<Hash>(found - names.begin());
}

Explained<void> check_cipher(std::string_view name) {
    if (name != "aes-xts-plain64") {
        return Refusal("unsupported cipher " + quoted(name) +
                       ": only aes-xts-plain64 is supported");
    }
    return {};
}

Explained<std::size_t> checked_key_size(std::uint64_t bytes) {
    if (bytes != 32 && bytes != 48 && bytes != 64) {
        return damaged("AES-XTS has no key of " + std::to_string(bytes) + " bytes");
    }
    return bytes;
}

// LUKS1 has no checksum, and one wrong bit here would otherwise look like a hang.
Explained<Derivation> checked_work(Derivation derivation, const std::string& owner) {
    if (std::uint64_t{derivation.iterations} * std::max(derivation.memory_kib, 1U) > max_work) {
        return damaged(owner + " asks for " + std::to_string(derivation.iterations) +
                       " iterations, which is beyond the limit");
    }
    return derivation;
}

Explained<Extent> rest_of(const Device& device, Offset offset, Offset sector_size) {
    if (offset == 0) {
        return Refusal("this is a detached LUKS header, which is not supported");
    }
    if (offset > device.size() || device.size() - offset < sector_size) {
        return Refusal("the LUKS volume is cut short: its data would start at byte " +
                       std::to_string(offset) + " of " + std::to_string(device.size()));
    }
    return Extent{offset, (device.size() - offset) / sector_size * sector_size};
}

Explained<Header> read_header(Device& device) {
    Header header = TRY(read_either(device));
    if (header.keyslots.empty()) {
        std::string reason = "the LUKS volume has no usable keyslot";
        for (const std::string& warning : header.warnings) {
            reason += "; " + warning;
        }
        return Refusal(reason);
    }
    return header;
}

} // namespace luks
