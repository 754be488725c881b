// What the printf and scanf families share: one reading of a format, with glibc's answers in the
// "C" locale. newlib's own differs from release to release, and in each it crashes on numbered
// arguments, cuts wide strings short and loses a long number's digits. streams.cc puts this one
// behind newlib's functions.
#pragma once

#include <climits>
#include <cstdarg>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

namespace libc {

// Where printed text goes, a buffer at a time.
template <typename Char>
struct Output {
    std::span<Char> buffer;
    void* target;
    bool (*write)(void* target, std::span<const Char> text); // Sets errno if it fails.
};

// `longest` is ll, L or q: 64 bits for an integer, and otherwise a long double.
enum class Length : std::uint8_t { byte, half, plain, wide, longest };

void store_floating(const char* numeral, Length length, void* target);

constexpr int end_of_input = -1;

template <typename Char>
struct Input {
    void* source;
    int (*get)(void* source); // A character's code, or end_of_input.
    void (*put_back)(void* source, int code);
    // Null for siscanf and its kin, so that strtod, and with it stdio, needn't be linked.
    decltype(&store_floating) floating;
};

// As vfprintf and vfscanf, for char and wchar_t.
template <typename Char>
int print(const Output<Char>& output, const Char* format, va_list values);
template <typename Char>
int scan(const Input<Char>& input, const Char* format, va_list targets);

// The highest n in %n$.
constexpr int most_numbered = 128;

template <typename Char>
int code_of(Char character) {
    return static_cast<int>(static_cast<std::make_unsigned_t<Char>>(character));
}

// Only these pass between narrow and wide text.
inline bool is_ascii(int code) {
    return code >= 0 && code < 0x80;
}

// Takes the digits at `text`. Gives 0 for none, and -1 for more than an int holds.
template <typename Char>
int take_number(const Char*& text) {
    std::int64_t number = 0;
    for (; *text >= '0' && *text <= '9'; ++text) {
        number = number > INT_MAX ? number : (number * 10) + (*text - '0');
    }
    return number > INT_MAX ? -1 : static_cast<int>(number);
}

// Takes the "n$" that numbers an argument. Gives 0 if there is none.
template <typename Char>
int take_position(const Char*& text) {
    const Char* after = text;
    const int number = take_number(after);
    if (number == 0 || *after != '$') {
        return 0;
    }
    text = after + 1;
    return number < 0 ? INT_MAX : number;
}

template <typename Char>
Length take_length(const Char*& text) {
    const Char letter = *text++;
    const bool twice = (letter == 'h' || letter == 'l') && *text == letter;
    text += twice ? 1 : 0;
    switch (letter) {
    case 'h':
        return twice ? Length::byte : Length::half;
    case 'l':
    case 'j':
    case 't':
    case 'z':
    case 'Z':
        return twice ? Length::longest : Length::wide;
    case 'L':
    case 'q':
        return Length::longest;
    default:
        --text;
        return Length::plain;
    }
}

inline std::size_t integer_size(Length length) {
    return length >= Length::wide ? 8 : std::size_t{1} << static_cast<int>(length);
}

// Of the letters that convert an integer; otherwise 0.
inline unsigned base_of(int letter) {
    switch (letter) {
    case 'b':
    case 'B':
        return 2;
    case 'o':
        return 8;
    case 'd':
    case 'i':
    case 'u':
        return 10;
    case 'p':
    case 'x':
    case 'X':
        return 16;
    default:
        return 0;
    }
}

inline int lower_case(int code) {
    return code >= 'A' && code <= 'Z' ? code - 'A' + 'a' : code;
}

inline bool converts_floating(int letter) {
    const int lower = lower_case(letter);
    return lower == 'a' || lower == 'e' || lower == 'f' || lower == 'g';
}

} // namespace libc
