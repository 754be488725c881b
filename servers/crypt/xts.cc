// BearSSL offers AES only inside a mode, so the bare cipher is taken out of CBC. One block with the
// vector V encrypts to E(block ^ V), which is XTS's first half. Decryption gives D(block) ^ the
// block before, for many blocks at once, and that is undone afterwards.
#include "servers/crypt/xts.h"

#include <array>

#include "servers/crypt/secret.h"

namespace luks {
namespace {

using Block = unsigned __int128; // little-endian, as XTS has it

constexpr std::size_t max_blocks = 4096 / sizeof(Block);

Block load(const std::byte* place) {
    Block block = 0;
    std::memcpy(&block, place, sizeof block);
    return block;
}

void store(std::byte* place, Block block) {
    std::memcpy(place, &block, sizeof block);
}

// In GF(2^128), with no branch on the secret.
Block doubled(Block mask) {
    return mask << 1 ^ (-static_cast<std::uint64_t>(mask >> 127) & 0x87);
}

Block encrypted(const br_aes_gen_cbcenc_keys& key, Block block) {
    Block vector = 0;
    key.vtable->run(&key.vtable, &vector, &block, sizeof block);
    return block;
}

} // namespace

Aes best_aes() {
    return br_aes_x86ni_cbcenc_get_vtable() != nullptr ? Aes::hardware : Aes::constant_time;
}

Xts::Xts(ConstBytes key, Offset sector_size, Aes aes) : sector_size_(sector_size) {
    const bool hardware = aes == Aes::hardware;
    const auto* forwards = hardware ? br_aes_x86ni_cbcenc_get_vtable() : &br_aes_ct_cbcenc_vtable;
    const auto* back = hardware ? br_aes_x86ni_cbcdec_get_vtable() : &br_aes_ct64_cbcdec_vtable;
    const std::size_t half = key.size() / 2;
    forwards->init(&keys_.encryption.vtable, key.data(), half);
    back->init(&keys_.decryption.vtable, key.data(), half);
    forwards->init(&keys_.tweak.vtable, &key[half], half);
}

Xts::~Xts() {
    wipe(std::as_writable_bytes(std::span(&keys_, 1)));
}

void Xts::encrypt(std::uint64_t tweak, Bytes sectors) const {
    for (; !sectors.empty(); sectors = sectors.subspan(sector_size_)) {
        Block mask = encrypted(keys_.tweak, tweak);
        for (std::size_t at = 0; at < sector_size_; at += sizeof(Block)) {
            store(&sectors[at], encrypted(keys_.encryption, load(&sectors[at]) ^ mask) ^ mask);
            mask = doubled(mask);
        }
        tweak += sector_size_ / small_sector;
    }
}

void Xts::decrypt(std::uint64_t tweak, Bytes sectors) const {
    const std::size_t blocks = sector_size_ / sizeof(Block);
    std::array<Block, max_blocks> corrections;
    for (; !sectors.empty(); sectors = sectors.subspan(sector_size_)) {
        Block mask = encrypted(keys_.tweak, tweak);
        Block before = 0;
        for (std::size_t index = 0; index < blocks; ++index) {
            std::byte* const place = &sectors[index * sizeof(Block)];
            corrections[index] = mask ^ before;
            before = load(place) ^ mask;
            store(place, before);
            mask = doubled(mask);
        }
        Block vector = 0;
        keys_.decryption.vtable->run(&keys_.decryption.vtable, &vector, sectors.data(),
                                     sector_size_);
        for (std::size_t index = 0; index < blocks; ++index) {
            std::byte* const place = &sectors[index * sizeof(Block)];
            store(place, load(place) ^ corrections[index]);
        }
        tweak += sector_size_ / small_sector;
    }
}

} // namespace luks
