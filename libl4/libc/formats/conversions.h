// The conversions in a format for printf, and the arguments that they take.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <optional>

#include "libl4/libc/formats/formats.h"

namespace libc {

enum class Passed : std::uint8_t { word, as_double, as_long_double };

// What follows a %. Arguments are numbered from 1, also where the format leaves that implicit.
struct Conversion {
    int letter = 0;
    Length length = Length::plain;
    bool left = false;
    bool zeros = false;
    bool alternative = false;
    char positive_sign = 0;
    std::int64_t width = 0;
    std::int64_t precision = -1;
    int width_argument = 0;
    int precision_argument = 0;
    int argument = 0;
    bool overflows = false;

    [[nodiscard]] Passed passed() const {
        if (!converts_floating(letter)) {
            return Passed::word;
        }
        return length == Length::longest ? Passed::as_long_double : Passed::as_double;
    }

    bool take_flag(int flag) {
        switch (flag) {
        case '-':
            return left = true;
        case '0':
            return zeros = true;
        case '#':
            return alternative = true;
        case '+':
        case ' ':
            positive_sign = positive_sign == '+' ? '+' : static_cast<char>(flag);
            return true;
        default:
            return flag == '\'' || flag == 'I';
        }
    }
};

// `counted` is how many unnumbered arguments came before.
template <typename Char>
Conversion take_conversion(const Char*& text, int& counted) {
    Conversion conversion;
    const auto or_next = [&](int position) { return position != 0 ? position : ++counted; };
    const auto take_amount = [&](std::int64_t& amount, int& argument) {
        if (*text == '*') {
            argument = or_next(take_position(++text));
        } else {
            amount = take_number(text);
            conversion.overflows |= amount < 0;
        }
    };
    const int position = take_position(text);
    while (conversion.take_flag(code_of(*text))) {
        ++text;
    }
    take_amount(conversion.width, conversion.width_argument);
    if (*text == '.') {
        ++text;
        take_amount(conversion.precision, conversion.precision_argument);
    }
    conversion.length = take_length(text);
    const int letter = conversion.letter = code_of(*text);
    text += letter != 0 ? 1 : 0;
    if (letter == 'C' || letter == 'S') {
        conversion.letter = lower_case(letter);
        conversion.length = Length::wide;
    }
    if (base_of(letter) != 0 || converts_floating(letter) || letter == 'n' ||
        conversion.letter == 'c' || conversion.letter == 's') {
        conversion.argument = or_next(position);
    }
    return conversion;
}

// An argument's bits. A long double has its sign and exponent in `high`.
struct Value {
    std::uint64_t low;
    std::uint16_t high;
};

// A va_list only goes forwards, and must be told how each argument was passed. So reaching one out
// of turn starts again from the first, with what the whole format says of those in between.
template <typename Char>
class Arguments {
public:
    Arguments(const Char* format, va_list values) : format_(format) {
        va_copy(first_, values);
        va_copy(next_, values);
    }
    Arguments(const Arguments&) = delete;
    Arguments& operator=(const Arguments&) = delete;
    ~Arguments() {
        va_end(first_);
        va_end(next_);
    }

    // Nothing, if it is out of turn and beyond most_numbered.
    std::optional<Value> get(int number, Passed passed) {
        if (number != taken_ + 1) {
            if (number > most_numbered) {
                return std::nullopt;
            }
            rewind();
            while (taken_ + 1 < number) {
                take(passed_[taken_ + 1]);
            }
        }
        return take(passed);
    }

private:
    void rewind() {
        va_end(next_);
        va_copy(next_, first_);
        taken_ = 0;
        for (int counted = 0; *format_ != 0;) {
            if (*format_++ == '%') {
                const Conversion conversion = take_conversion(format_, counted);
                if (conversion.argument <= most_numbered) {
                    passed_[conversion.argument] = conversion.passed();
                }
            }
        }
    }

    Value take(Passed passed) {
        ++taken_;
        if (passed == Passed::word) {
            // x86-64 gives an int a whole word, with anything in its upper half.
            return {va_arg(next_, std::uint64_t), 0};
        }
        if (passed == Passed::as_double) {
            return {std::bit_cast<std::uint64_t>(va_arg(next_, double)), 0};
        }
        return std::bit_cast<Value>(va_arg(next_, long double));
    }

    const Char* format_; // What passed_ doesn't yet cover.
    va_list first_;
    va_list next_;
    int taken_ = 0;
    std::array<Passed, most_numbered + 1> passed_{};
};

} // namespace libc
