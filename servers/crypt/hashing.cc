#include "servers/crypt/hashing.h"

#include <argon2.h>
#include <bearssl/bearssl_hmac.h>

#include <algorithm>
#include <array>
#include <bit>

namespace luks {
namespace {

using Digest = std::array<std::byte, br_sha512_SIZE>;

const br_hash_class* class_of(Hash hash) {
    static constexpr std::array classes{&br_sha1_vtable, &br_sha224_vtable, &br_sha256_vtable,
                                        &br_sha384_vtable, &br_sha512_vtable};
    return classes[static_cast<std::size_t>(hash)];
}

// RFC 8018, section 5.2. BearSSL has the HMAC, but not this loop around it.
void pbkdf2(const Derivation& derivation, ConstBytes secret, Bytes key) {
    br_hmac_key_context keyed;
    br_hmac_key_init(&keyed, class_of(derivation.hash), secret.data(), secret.size());
    br_hmac_context hmac;
    Digest link;
    std::ranges::fill(key, std::byte{});
    for (std::uint32_t index = 1; !key.empty(); ++index) {
        const Bytes block = key.first(std::min(key.size(), size_of(derivation.hash)));
        const std::uint32_t counter = std::byteswap(index);
        br_hmac_init(&hmac, &keyed, 0);
        br_hmac_update(&hmac, derivation.salt.data(), derivation.salt.size());
        br_hmac_update(&hmac, &counter, sizeof counter);
        for (std::uint32_t round = 0; round < derivation.iterations; ++round) {
            const std::size_t size = br_hmac_out(&hmac, link.data());
            std::ranges::transform(block, link, block.begin(), std::bit_xor());
            br_hmac_init(&hmac, &keyed, 0);
            br_hmac_update(&hmac, link.data(), size);
        }
        key = key.subspan(block.size());
    }
}

// The library wipes its memory before it gives it back.
bool argon2(const Derivation& derivation, ConstBytes secret, Bytes key) {
    const auto input = [](ConstBytes bytes) {
        return reinterpret_cast<std::uint8_t*>(const_cast<std::byte*>(bytes.data()));
    };
    argon2_context context{
        .out = reinterpret_cast<std::uint8_t*>(key.data()),
        .outlen = static_cast<std::uint32_t>(key.size()),
        .pwd = input(secret),
        .pwdlen = static_cast<std::uint32_t>(secret.size()),
        .salt = input(derivation.salt),
        .saltlen = static_cast<std::uint32_t>(derivation.salt.size()),
        .t_cost = derivation.iterations,
        .m_cost = derivation.memory_kib,
        .lanes = derivation.lanes,
        .threads = 1,
        .version = ARGON2_VERSION_13,
        .allocate_cbk =
            [](std::uint8_t** memory, std::size_t size) {
                *memory = reinterpret_cast<std::uint8_t*>(take_working_memory(size).data());
                return 0; // the library looks only at the pointer
            },
        .free_cbk =
            [](std::uint8_t* memory, std::size_t size) {
                release_working_memory({reinterpret_cast<std::byte*>(memory), size});
            },
    };
    const bool hybrid = derivation.kind == Derivation::Kind::argon2id;
    return argon2_ctx(&context, hybrid ? Argon2_id : Argon2_i) == ARGON2_OK;
}

} // namespace

std::size_t size_of(Hash hash) {
    return class_of(hash)->desc >> BR_HASHDESC_OUT_OFF & BR_HASHDESC_OUT_MASK;
}

void digest(Hash hash, std::initializer_list<ConstBytes> pieces, Bytes result) {
    const br_hash_class* const type = class_of(hash);
    br_hash_compat_context context;
    type->init(&context.vtable);
    for (const ConstBytes piece : pieces) {
        type->update(&context.vtable, piece.data(), piece.size());
    }
    Digest whole;
    type->out(&context.vtable, whole.data());
    std::copy_n(whole.begin(), result.size(), result.begin());
}

bool derive(const Derivation& derivation, ConstBytes secret, Bytes key) {
    if (derivation.kind != Derivation::Kind::pbkdf2) {
        return argon2(derivation, secret, key);
    }
    pbkdf2(derivation, secret, key);
    return true;
}

} // namespace luks
