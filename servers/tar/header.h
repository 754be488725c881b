// The block that stands before each member of an archive, in the layouts of Unix v7, of POSIX
// (ustar and pax) and of GNU tar. All three agree on the first 257 bytes.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <expected>
#include <numeric>
#include <string_view>

namespace tar {

// A value, or what is wrong with the archive.
template <typename T>
using Parsed = std::expected<T, const char*>;

constexpr std::size_t block_size = 512;

constexpr std::uint64_t whole_blocks(std::uint64_t size) {
    return (size + block_size - 1) / block_size * block_size;
}

struct Field {
    std::size_t offset;
    std::size_t size;
};

namespace field {
constexpr Field name{0, 100};
constexpr Field mode{100, 8};
constexpr Field owner{108, 8};
constexpr Field group{116, 8};
constexpr Field size{124, 12};
constexpr Field modified{136, 12};
constexpr Field checksum{148, 8};
constexpr Field type{156, 1};
constexpr Field target{157, 100};
constexpr Field magic{257, 6};
constexpr Field device_major{329, 8};
constexpr Field device_minor{337, 8};
constexpr Field prefix{345, 155}; // POSIX only: GNU tar has other fields here
} // namespace field

struct Header {
    std::array<char, block_size> block;

    [[nodiscard]] std::string_view bytes(Field field) const {
        return {&block[field.offset], field.size};
    }

    [[nodiscard]] std::string_view text(Field field) const {
        return bytes(field).substr(0, bytes(field).find('\0'));
    }

    [[nodiscard]] char type() const { return block[field::type.offset]; }
    [[nodiscard]] bool is_posix() const { return text(field::magic) == "ustar"; }
    [[nodiscard]] bool is_gnu() const { return text(field::magic) == "ustar "; }
    [[nodiscard]] bool is_blank() const { return block == decltype(block){}; }

    // Octal digits between spaces, or, if the first bit is set, a signed number in base 256.
    [[nodiscard]] Parsed<std::int64_t> number(Field field) const {
        const std::string_view all = bytes(field);
        std::int64_t value = 0;
        if ((all.front() & 0x80) != 0) {
            value = (all.front() & 0x3f) - (all.front() & 0x40);
            for (const unsigned char byte : all.substr(1)) {
                if (__builtin_mul_overflow(value, 256, &value)) {
                    return std::unexpected("a number is too large");
                }
                value += byte;
            }
            return value;
        }
        const std::string_view digits = text(field);
        std::size_t at = std::min(digits.find_first_not_of(' '), digits.size());
        for (; at < digits.size() && digits[at] >= '0' && digits[at] <= '7'; ++at) {
            value = value * 8 + (digits[at] - '0');
        }
        if (digits.find_first_not_of(' ', at) != std::string_view::npos) {
            return std::unexpected("a number is not octal");
        }
        return value;
    }

    // The checksum counts itself as spaces. Some early programs added signed bytes.
    [[nodiscard]] bool is_sound() const {
        const Parsed<std::int64_t> stored = number(field::checksum);
        return stored == sum<unsigned char>() || stored == sum<signed char>();
    }

private:
    template <typename Byte>
    [[nodiscard]] std::int64_t sum() const {
        const auto add = [](std::int64_t total, Byte byte) { return total + byte; };
        const std::string_view checksum = bytes(field::checksum);
        return std::accumulate(block.begin(), block.end(), ' ' * std::ssize(checksum), add) -
               std::accumulate(checksum.begin(), checksum.end(), std::int64_t{0}, add);
    }
};

} // namespace tar
