// The guest's printf and scanf beside the host's glibc, on random formats.
#include <doctest/doctest.h>

#include <array>
#include <bit>
#include <cerrno>
#include <cfloat>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <cwchar>
#include <random>
#include <string>
#include <vector>

#include "libl4/libc/formats/formats.h"

namespace {

constexpr int rounds = 5'000;

class Dice {
public:
    std::uint64_t word() { return engine_(); }
    int below(int limit) { return static_cast<int>(word() % limit); }
    std::string one_of(const std::vector<const char*>& choices) {
        return choices[word() % choices.size()];
    }

private:
    std::mt19937_64 engine_{1};
};

// The text, or nothing but the errno.
template <typename Char>
std::basic_string<Char> ours(const Char* format, va_list values) {
    std::basic_string<Char> text;
    std::array<Char, 7> buffer{};
    const auto write = [](void* target, std::span<const Char> part) {
        static_cast<std::basic_string<Char>*>(target)->append(part.begin(), part.end());
        return true;
    };
    const int count = libc::print<Char>({buffer, &text, write}, format, values);
    if (count < 0) {
        return {static_cast<Char>(errno)};
    }
    REQUIRE(count == std::ssize(text));
    return text;
}

std::string printed(const char* format, ...) {
    va_list values;
    va_start(values, format);
    std::string text = ours(format, values);
    va_end(values);
    return text;
}

void check_print(const char* format, ...) {
    static std::array<char, 1 << 15> text;
    const std::wstring wide_format(format, format + std::strlen(format));
    va_list values;
    va_start(values, format);
    errno = ENOENT;
    const std::string narrow = ours(format, values);
    errno = ENOENT;
    const std::wstring wide = ours(wide_format.c_str(), values);
    errno = ENOENT;
    const int count = std::vsnprintf(text.data(), text.size(), format, values);
    va_end(values);
    INFO(std::string(format));
    REQUIRE(narrow == std::string(text.data(), count));
    REQUIRE(wide == std::wstring(narrow.begin(), narrow.end()));
}

std::string random_start(Dice& dice) {
    std::string format = "%";
    for (int flags = dice.below(4); flags > 0; --flags) {
        format += dice.one_of({"-", "+", " ", "#", "0", "'"});
    }
    format += dice.one_of({"", "", "1", "6", "25"});
    return format + dice.one_of({"", "", ".", ".0", ".1", ".3", ".6", ".14", ".17", ".40"});
}

long double random_number(Dice& dice) {
    const auto digits = static_cast<long double>(dice.word() >> dice.below(64));
    const int sign = dice.below(2) == 0 ? 1 : -1;
    switch (dice.below(6)) {
    case 0:
        return std::bit_cast<double>(dice.word());
    case 1:
        return sign * std::ldexp(dice.below(4096), -dice.below(14)); // Often half-way.
    case 2:
        return sign * (std::pow(10.0L, dice.below(30) - 10) - (dice.below(3) * 5e-7L));
    case 3:
        return sign * std::array{0.0L, HUGE_VALL, std::nanl(""), 5e-324L, 15.999L}[dice.below(5)];
    default:
        return sign * std::ldexp(digits, dice.below(140) - 100);
    }
}

template <typename Char>
int scan_ours(const Char* text, const Char* format, ...) {
    const auto get = [](void* source) {
        const Char*& place = *static_cast<const Char**>(source);
        return *place != 0 ? libc::code_of(*place++) : libc::end_of_input;
    };
    va_list targets;
    va_start(targets, format);
    const int count = libc::scan<Char>(
        {static_cast<void*>(&text), get, [](void*, int) {}, libc::store_floating}, format, targets);
    va_end(targets);
    return count;
}

// Memory for three conversions. Only a long double's first ten bytes count.
struct Targets {
    alignas(16) std::array<std::array<char, 512>, 3> bytes{};

    std::string after(auto scan, const auto* text, const auto* format) {
        const int count = scan(text, format, &bytes[0], &bytes[1], &bytes[2]);
        std::string result = std::to_string(count);
        for (auto& target : bytes) {
            std::fill_n(&target[10], 6, 0);
            result.append(target.begin(), target.end());
        }
        return result;
    }
};

} // namespace

TEST_CASE("integers, pointers and text print as with glibc") {
    Dice dice;
    for (int round = 0; round < rounds; ++round) {
        const std::string start = random_start(dice);
        const std::uint64_t number = dice.below(8) == 0 ? 0 : dice.word() >> dice.below(64);
        const std::string length = dice.one_of({"", "hh", "h", "l", "ll", "j", "z", "t"});
        const std::string letter = dice.one_of({"d", "i", "u", "o", "x", "X", "b", "B"});
        check_print((start + length + letter).c_str(), number);
        check_print((start + "p").c_str(), number);
        check_print((start + "s").c_str(), number == 0 ? nullptr : "some text");
        check_print((start + "ls").c_str(), number == 0 ? nullptr : L"wide text");
        check_print((start + dice.one_of({"c", "lc", "%"})).c_str(), dice.below(128));
    }
    check_print("%m|%30m|%.4m|100%\n%y");
}

TEST_CASE("floating point prints as with glibc, to the last digit") {
    Dice dice;
    for (int round = 0; round < rounds; ++round) {
        const std::string start = random_start(dice);
        const std::string letter = dice.one_of({"a", "A", "e", "E", "f", "F", "g", "G"});
        const long double number = random_number(dice);
        // glibc drops the zeros of %#g, against the standard, where rounding brings an exponent.
        if (start.contains('#') && (letter == "g" || letter == "G")) {
            continue;
        }
        check_print((start + letter).c_str(), static_cast<double>(number));
        check_print((start + "L" + letter).c_str(), number);
    }
    check_print("%#g %#.0g %#.3G %#g", 0.0, 25.0, 1e-7, 100.0);
    CHECK(printed("%#.3g", 999.9) == "1.00e+03");
    for (const long double extreme :
         {LDBL_MAX, LDBL_MIN, LDBL_TRUE_MIN, 2 * LDBL_MIN - LDBL_TRUE_MIN}) {
        check_print("%1$.16500Lf %1$La %1$.3La %1$Lg", extreme);
    }
}

TEST_CASE("numbered arguments come in any order, from registers and from the stack") {
    Dice dice;
    for (int round = 0; round < rounds / 20; ++round) {
        std::vector<std::string> parts{"%1$d", "%2$*1$.*3$f", "%3$d",  "%4$Lg", "%5$*3$s", "%6$ld",
                                       "%7$c", "%8$d",        "%9$La", "%10$e", "%11$ls",  "%2$g"};
        std::string format;
        while (!parts.empty()) {
            const auto part = parts.begin() + dice.below(static_cast<int>(parts.size()));
            format += *part + "|";
            parts.erase(part);
        }
        check_print(format.c_str(), dice.below(41) - 20, 2.5, dice.below(11) - 3, 1e100L, "five",
                    -6L, '7', 8, 9.0L, 10.0, L"eleven");
    }
    check_print("%*.*f %-*d", -9, -1, 1.5, 4, 2);
}

TEST_CASE("what cannot be printed right fails") {
    CHECK(printed("%129$d") == std::string{EINVAL});
    CHECK(printed("%w32d", 1) == std::string{EINVAL});
    CHECK(printed("ends in %") == std::string{EINVAL});
    CHECK(printed("%99999999999d", 1) == std::string{EOVERFLOW});
    CHECK(printed("%.2147483647f", 1.0) == std::string{EOVERFLOW});
    CHECK(printed("%ls", L"caf\xe9") == std::string{EILSEQ});
    std::array<short, 2> counts{-1, -1};
    CHECK(printed("abc%hn", counts.data()) == "abc");
    CHECK(counts == std::array<short, 2>{3, -1});
}

TEST_CASE("input is scanned as by glibc") {
    Dice dice;
    for (int round = 0; round < rounds; ++round) {
        std::string format;
        std::string text;
        for (int field = 0; field < 3; ++field) {
            format += dice.one_of({"", "", "", " ", ",", "%%"});
            format +=
                dice.one_of({"%d",  "%i",  "%hhu", "%lx",    "%lo",     "%zd",   "%3d", "%p",
                             "%f",  "%lf", "%Lg",  "%4lf",   "%s",      "%3s",   "%ls", "%c",
                             "%3c", "%lc", "%n",   "%[a-f]", "%[^], ]", "%[0-]", "%*d", "%*s"});
            text += dice.one_of({"", " ", " ", " \n", ",", "%"});
            text += dice.one_of({"0", "17", "-017", "+0x1f", "99999999999999999999", "-", "1.5",
                                 "-9223372036854775809", ".25e2", "0x1.8p3", "INF", "-infinity",
                                 "nan;", "face", "]", "1e999", ".", "(nil)", ""});
        }
        INFO(format, " on ", text);
        REQUIRE(Targets().after(scan_ours<char>, text.c_str(), format.c_str()) ==
                Targets().after(std::sscanf, text.c_str(), format.c_str()));
        const std::wstring wide_format(format.begin(), format.end());
        const std::wstring wide_text(text.begin(), text.end());
        REQUIRE(Targets().after(scan_ours<wchar_t>, wide_text.c_str(), wide_format.c_str()) ==
                Targets().after(scan_ours<char>, text.c_str(), format.c_str()));
    }
}

TEST_CASE("a NaN's payload is part of it, as the standard and glibc 2.41 have it") {
    double number = 0;
    int next = 0;
    CHECK(scan_ours("nan(a_1)7", "%lf%d", &number, &next) == 2);
    CHECK((std::isnan(number) && next == 7));
    CHECK(scan_ours("nan(a", "%lf", &number) == 0);
}
