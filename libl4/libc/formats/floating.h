// printf's %a, %e, %f and %g.
#pragma once

#include "libl4/libc/formats/decimal.h"
#include "libl4/libc/formats/fields.h"

namespace libc {

template <typename Char>
class FloatingField {
public:
    FloatingField(Fields<Char>& fields, const Conversion& conversion, Value value)
        : fields_(fields), conversion_(conversion),
          capitals_(lower_case(conversion.letter) != conversion.letter) {
        const bool is_long = conversion.passed() == Passed::as_long_double;
        const int fraction_bits = is_long ? 63 : 52;
        const int all_ones = is_long ? 0x7fff : 0x7ff;
        const int top = is_long ? value.high : static_cast<int>(value.low >> fraction_bits);
        const int biased = top & all_ones;
        const std::uint64_t one = std::uint64_t{1} << fraction_bits;
        sign_ = top > all_ones ? '-' : conversion.positive_sign;
        finite_ = biased != all_ones;
        mantissa_ = (value.low & (one - 1)) | (biased != 0 && finite_ ? one : 0);
        exponent_ = std::max(biased, 1) - (all_ones / 2) - fraction_bits;
    }

    void print() {
        if (!finite_) {
            const char* infinity = capitals_ ? "INF" : "inf";
            const char* no_number = capitals_ ? "NAN" : "nan";
            conversion_.zeros = false;
            fields_.field(conversion_, sign_, "", 3,
                          [&] { fields_.put(mantissa_ == 0 ? infinity : no_number); });
        } else if (lower_case(conversion_.letter) == 'a') {
            print_hexadecimal();
        } else {
            print_decimal();
        }
    }

private:
    // Not inlined, so that only a program that prints one needs the stack for a Decimal.
    [[gnu::noinline]] void print_decimal() {
        Decimal number(mantissa_, exponent_);
        const int style = lower_case(conversion_.letter);
        std::int64_t decimals = conversion_.precision < 0 ? 6 : conversion_.precision;
        if (style == 'g') {
            decimals = std::max<std::int64_t>(decimals - 1, 0);
        }
        number.round((style == 'f' ? 0 : number.highest_place()) - decimals);
        const int highest = number.highest_place();
        const bool scientific =
            style == 'e' || (style == 'g' && (highest < -4 || highest > decimals));
        const int units = scientific ? highest : 0; // The place before the point.
        if (style == 'g') {
            decimals += units - highest;
            if (!conversion_.alternative) {
                decimals = std::clamp<std::int64_t>(units - number.lowest_place(), 0, decimals);
            }
        }
        const int first = std::max(highest, units);
        lay_out("", first - units + 1, decimals, scientific ? 'e' : 0, highest,
                [&](std::int64_t index) { return '0' + number.digit(first - index); });
    }

    // As in glibc, the digit before the point holds one bit of a double, and four of a long one.
    void print_hexadecimal() {
        int held = conversion_.passed() == Passed::as_long_double ? 15 : 13;
        int exponent = mantissa_ == 0 ? 0 : exponent_ + (4 * held);
        std::uint64_t bits = mantissa_;
        std::int64_t decimals = conversion_.precision;
        if (decimals < 0) {
            decimals = std::max(held - (std::countr_zero(bits) / 4), 0);
        }
        if (decimals < held) {
            const std::uint64_t unit = std::uint64_t{1} << (4 * (held - decimals));
            const std::uint64_t rest = bits % unit;
            bits /= unit;
            bits += rest > unit / 2 || (rest == unit / 2 && bits % 2 == 1) ? 1 : 0;
            held = static_cast<int>(decimals);
            if (bits >> (4 * held) > 0xf) {
                bits /= 16;
                exponent += 4;
            }
        }
        const Digits digits(bits, 16, capitals_, held + 1);
        lay_out(capitals_ ? "0X" : "0x", 1, decimals, 'p', exponent,
                [&](std::int64_t index) { return index <= held ? digits.text()[index] : '0'; });
    }

    // `marker` comes before the exponent, and is 0 for none.
    void lay_out(std::string_view prefix, int whole, std::int64_t decimals, char marker,
                 int exponent, auto digit) {
        const bool point = decimals > 0 || conversion_.alternative;
        const Digits power(std::max(exponent, -exponent), 10, false, marker == 'e' ? 2 : 1);
        const std::int64_t suffix = marker != 0 ? 2 + std::ssize(power.text()) : 0;
        fields_.field(conversion_, sign_, prefix, whole + (point ? 1 : 0) + decimals + suffix, [&] {
            for (std::int64_t index = 0; index < whole + decimals; ++index) {
                fields_.put(digit(index));
                fields_.repeat('.', point && index + 1 == whole ? 1 : 0);
            }
            if (marker != 0) {
                fields_.put(capitals_ ? marker - 'a' + 'A' : marker);
                fields_.put(exponent < 0 ? '-' : '+');
                fields_.put(power.text());
            }
        });
    }

    Fields<Char>& fields_;
    Conversion conversion_;
    bool capitals_;
    bool finite_;
    char sign_;
    std::uint64_t mantissa_; // The value is mantissa_ * 2^exponent_.
    int exponent_;
};

} // namespace libc
