#include "libl4/libc/formats/decimal.h"

#include <algorithm>

namespace libc {
namespace {

constexpr int word_digits = 9;
constexpr std::uint32_t word_base = 1'000'000'000;

constexpr std::uint32_t power(std::uint32_t base, int exponent) {
    return exponent == 0 ? 1 : base * power(base, exponent - 1);
}

} // namespace

Decimal::Decimal(std::uint64_t mantissa, int exponent) {
    if (mantissa == 0) {
        return;
    }
    append(mantissa);
    // Halving is multiplying by 5, and moving the point.
    scale_ = std::min(exponent, 0);
    constexpr int step = 13; // 5^13 is the last to fit a factor.
    for (int left = std::max(exponent, -exponent); left > 0; left -= step) {
        multiply(power(exponent < 0 ? 5 : 2, std::min(left, step)));
    }
}

void Decimal::append(std::uint64_t carry) {
    for (; carry != 0; carry /= word_base) {
        words_[size_++] = carry % word_base;
    }
}

void Decimal::multiply(std::uint32_t factor) {
    std::uint64_t carry = 0;
    for (int index = 0; index < size_; ++index) {
        carry += std::uint64_t{words_[index]} * factor;
        words_[index] = carry % word_base;
        carry /= word_base;
    }
    append(carry);
}

unsigned Decimal::digit(std::int64_t place) const {
    const std::int64_t index = place - scale_;
    if (index < 0 || index / word_digits >= size_) {
        return 0;
    }
    return words_[index / word_digits] / power(10, static_cast<int>(index % word_digits)) % 10;
}

int Decimal::highest_place() const {
    for (int place = scale_ + (size_ * word_digits) - 1; place >= scale_; --place) {
        if (digit(place) != 0) {
            return place;
        }
    }
    return 0;
}

int Decimal::lowest_place() const {
    for (int place = scale_; place < scale_ + (size_ * word_digits); ++place) {
        if (digit(place) != 0) {
            return place;
        }
    }
    return 0;
}

void Decimal::round(std::int64_t place) {
    if (place <= scale_) {
        return;
    }
    const unsigned next = digit(place - 1);
    const bool up =
        next > 5 || (next == 5 && (lowest_place() < place - 1 || digit(place) % 2 == 1));
    const std::int64_t dropped = place - scale_;
    const std::uint32_t unit = power(10, static_cast<int>(dropped % word_digits));
    int index = static_cast<int>(std::min<std::int64_t>(dropped / word_digits, size_));
    std::fill_n(words_.begin(), index, 0);
    std::uint64_t carry = up ? unit : 0;
    if (index < size_) {
        words_[index] -= words_[index] % unit;
    }
    for (; index < size_; ++index) {
        carry += words_[index];
        words_[index] = carry % word_base;
        carry /= word_base;
    }
    append(carry);
}

} // namespace libc
