#pragma once

#include <array>
#include <cstdint>

namespace libc {

// Every decimal digit of mantissa * 2^exponent, for any long double. A digit's place is the power
// of ten that it counts. Zero has one digit, at place 0.
class Decimal {
public:
    Decimal(std::uint64_t mantissa, int exponent);

    [[nodiscard]] unsigned digit(std::int64_t place) const;
    [[nodiscard]] int highest_place() const;
    [[nodiscard]] int lowest_place() const; // Of the digits that aren't 0.

    // To the nearest multiple of 10^place, and from half-way to the even one.
    void round(std::int64_t place);

private:
    void multiply(std::uint32_t factor);
    void append(std::uint64_t carry);

    // The value is words_ * 10^scale_, with nine digits in a word and the least word first. The
    // longest is 2^64 * 5^16445, with 11,514 digits.
    std::array<std::uint32_t, 1281> words_;
    int size_ = 0;
    int scale_ = 0;
};

} // namespace libc
