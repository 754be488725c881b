// SHA-256, from FIPS 180-4.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace shell {

class Sha256 {
public:
    Sha256();

    void add(std::string_view bytes);

    // The digest in hexadecimal. Nothing may be added afterwards.
    std::string finish();

private:
    static constexpr std::size_t block_size = 64;

    void compress(const char* block);

    std::array<std::uint32_t, 8> state_;
    std::array<char, block_size> partial_{};
    std::uint64_t length_ = 0;
};

} // namespace shell
