// Hashes and key derivation, from BearSSL and the Argon2 reference library.
#pragma once

#include <initializer_list>

#include "servers/crypt/header.h"

namespace luks {

[[nodiscard]] std::size_t size_of(Hash hash);

// The first bytes of the hash of `pieces`. `result` may be one of them.
void digest(Hash hash, std::initializer_list<ConstBytes> pieces, Bytes result);

// Fills `key`. False if there is not enough memory, which only Argon2 needs.
[[nodiscard]] bool derive(const Derivation& derivation, ConstBytes secret, Bytes key);

// Argon2's working memory, which the program supplies. Empty if there is not so much.
[[nodiscard]] Bytes take_working_memory(std::size_t size);
void release_working_memory(Bytes memory);

} // namespace luks
