#include "servers/crypt/unlock.h"

#include <algorithm>
#include <array>
#include <bit>
#include <string_view>

#include "servers/crypt/hashing.h"
#include "servers/crypt/xts.h"

namespace luks {
namespace {

// Replaces each hash-sized piece by the hash of its number and itself.
void diffuse(Hash hash, Bytes bytes) {
    for (std::uint32_t index = 0; !bytes.empty(); ++index) {
        const Bytes piece = bytes.first(std::min(bytes.size(), size_of(hash)));
        const std::uint32_t number = std::byteswap(index);
        digest(hash, {std::as_bytes(std::span(&number, 1)), piece}, piece);
        bytes = bytes.subspan(piece.size());
    }
}

// Undoes the anti-forensic split.
Secret merge(const Keyslot& slot, ConstBytes material) {
    Secret key(slot.volume_key_size);
    for (std::size_t stripe = 0; stripe < Keyslot::stripes; ++stripe) {
        if (stripe != 0) {
            diffuse(slot.diffusion, key.bytes());
        }
        std::ranges::transform(key.bytes(), material.subspan(stripe * slot.volume_key_size),
                               key.bytes().begin(), std::bit_xor());
    }
    return key;
}

// What the keyslot gives for this passphrase, right or wrong. Not inlined, so that wipe_stack()
// reaches its frame.
[[gnu::noinline]] Explained<Secret> candidate(Device& device, const Keyslot& slot,
                                              ConstBytes passphrase) {
    const std::string name = "keyslot " + std::to_string(slot.number);
    Secret material(slot.material_size());
    if (!device.read(slot.offset, material.bytes())) {
        return Refusal(name + " can't be read: Input/output error");
    }
    Secret derived(slot.derived_key_size);
    if (!derive(slot.derivation, passphrase, derived.bytes())) {
        return Refusal("not enough memory for the key derivation: " + name + " needs " +
                       std::to_string((slot.derivation.memory_kib + 1023) / 1024) +
                       " MiB for Argon2; give the guest more with --memory");
    }
    Xts(derived.bytes(), small_sector).decrypt(0, material.bytes());
    return merge(slot, material.bytes());
}

bool is_volume_key(const Header& header, ConstBytes key) {
    std::vector<std::byte> computed(header.digest.size());
    return derive(header.digest_derivation, key, computed) && computed == header.digest;
}

// The libraries leave hash states and key schedules in their frames.
[[gnu::noinline]] void wipe_stack() {
    std::array<std::byte, 32 << 10> below;
    wipe(below);
}

ConstBytes as_typed(ConstBytes saved) {
    constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
    std::string_view text(reinterpret_cast<const char*>(saved.data()), saved.size());
    text.remove_prefix(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
    return std::as_bytes(std::span(text.substr(0, text.find_last_not_of("\r\n") + 1)));
}

std::expected<Unlocked, Locked> try_keyslots(Device& device, const Header& header,
                                             ConstBytes passphrase) {
    std::string obstacle;
    bool tried = false;
    for (const Keyslot& slot : header.keyslots) {
        Explained<Secret> key = candidate(device, slot, passphrase);
        const bool right = key && is_volume_key(header, key->bytes());
        wipe_stack();
        if (right) {
            return Unlocked{std::move(*key), header.segment};
        }
        tried = tried || key;
        if (!key) {
            obstacle = key.error();
        }
    }
    if (obstacle.empty()) {
        return std::unexpected(Locked{true, "wrong passphrase: it opens no keyslot"});
    }
    return std::unexpected(
        Locked{tried, obstacle + (tried ? " (the passphrase opens no other keyslot)" : "")});
}

} // namespace

std::expected<Unlocked, Locked> unlock(Device& device, const Header& header,
                                       ConstBytes passphrase) {
    auto unlocked = try_keyslots(device, header, passphrase);
    const ConstBytes typed = as_typed(passphrase);
    if (!unlocked && unlocked.error().wrong_passphrase && typed.size() != passphrase.size()) {
        return try_keyslots(device, header, typed);
    }
    return unlocked;
}

} // namespace luks
