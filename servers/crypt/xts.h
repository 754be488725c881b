// aes-xts-plain64 (IEEE 1619) on whole sectors, over BearSSL's AES.
#pragma once

#include <bearssl/bearssl_block.h>

#include "servers/crypt/header.h"

namespace luks {

enum class Aes : std::uint8_t { hardware, constant_time };

// AES-NI if CPUID has it.
[[nodiscard]] Aes best_aes();

class Xts {
public:
    // `key` has 32, 48 or 64 bytes, and `sector_size` is a power of two from 512 to 4096.
    Xts(ConstBytes key, Offset sector_size, Aes aes = best_aes());
    Xts(const Xts&) = delete;
    Xts& operator=(const Xts&) = delete;
    ~Xts();

    // In place. `tweak` is the first sector's; it goes up by one for every 512 bytes.
    void encrypt(std::uint64_t tweak, Bytes sectors) const;
    void decrypt(std::uint64_t tweak, Bytes sectors) const;

private:
    struct Schedules {
        br_aes_gen_cbcenc_keys tweak;
        br_aes_gen_cbcenc_keys encryption;
        br_aes_gen_cbcdec_keys decryption;
    };

    Schedules keys_{};
    Offset sector_size_;
};

} // namespace luks
