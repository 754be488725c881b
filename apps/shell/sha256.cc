#include "apps/shell/sha256.h"

#include <bit>

#include "apps/shell/text.h"

namespace shell {
namespace {

// The first 32 bits of the fraction of a number's root.
consteval std::uint32_t root_fraction(unsigned number, int degree) {
    std::uint64_t root = 0;
    for (std::uint64_t bit = std::uint64_t{1} << 36; bit != 0; bit >>= 1) {
        __uint128_t power = 1;
        for (int factor = 0; factor < degree; ++factor) {
            power *= root | bit;
        }
        if (power <= __uint128_t{number} << (32 * degree)) {
            root |= bit;
        }
    }
    return static_cast<std::uint32_t>(root);
}

template <std::size_t Count, int Degree>
consteval std::array<std::uint32_t, Count> roots_of_primes() {
    std::array<std::uint32_t, Count> roots{};
    std::size_t found = 0;
    for (unsigned number = 2; found < Count; ++number) {
        unsigned divisor = 2;
        while (number % divisor != 0) {
            ++divisor;
        }
        if (divisor == number) {
            roots[found++] = root_fraction(number, Degree);
        }
    }
    return roots;
}

constexpr auto initial_state = roots_of_primes<8, 2>();    // section 5.3.3
constexpr auto round_constants = roots_of_primes<64, 3>(); // section 4.2.2

} // namespace

Sha256::Sha256() : state_(initial_state) {}

void Sha256::add(std::string_view bytes) {
    while (!bytes.empty()) {
        const std::size_t held = length_ % block_size;
        std::size_t taken = block_size;
        if (held == 0 && bytes.size() >= block_size) {
            compress(&bytes.front());
        } else {
            taken = bytes.copy(&partial_[held], block_size - held);
            if (held + taken == block_size) {
                compress(partial_.data());
            }
        }
        length_ += taken;
        bytes.remove_prefix(taken);
    }
}

std::string Sha256::finish() {
    std::string padding = "\x80";
    padding.append((2 * block_size - 9 - length_ % block_size) % block_size, '\0');
    for (int shift = 56; shift >= 0; shift -= 8) {
        padding += static_cast<char>(length_ * 8 >> shift);
    }
    add(padding);
    std::string digest;
    for (const std::uint32_t word : state_) {
        digest += pad_left(in_base(word, 16), 8, '0');
    }
    return digest;
}

// Section 6.2.2, with its letters. The schedule keeps only the 16 words that are still needed.
void Sha256::compress(const char* block) {
    using std::rotr;
    std::array<std::uint32_t, 16> w{};
    __builtin_memcpy(w.data(), block, block_size);
    auto [a, b, c, d, e, f, g, h] = state_;
#pragma GCC unroll 64
    for (std::size_t t = 0; t < 64; ++t) {
        std::uint32_t& word = w[t % 16];
        if (t < 16) {
            word = __builtin_bswap32(word);
        } else {
            const std::uint32_t x = w[(t - 15) % 16];
            const std::uint32_t y = w[(t - 2) % 16];
            word += (rotr(x, 7) ^ rotr(x, 18) ^ x >> 3) + w[(t - 7) % 16] +
                    (rotr(y, 17) ^ rotr(y, 19) ^ y >> 10);
        }
        const std::uint32_t t1 = h + (rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25)) +
                                 ((e & f) ^ (~e & g)) + round_constants[t] + word;
        const std::uint32_t t2 =
            (rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
        h = g;
        g = f;
        f = e;
        e = d + t1;
        d = c;
        c = b;
        b = a;
        a = t1 + t2;
    }
    const std::array result{a, b, c, d, e, f, g, h};
    for (std::size_t index = 0; index < result.size(); ++index) {
        state_[index] += result[index];
    }
}

} // namespace shell
