#include "servers/console/terminal.h"

#include <doctest/doctest.h>

#include <random>

namespace {

constexpr unsigned columns = 10;
constexpr unsigned rows = 3;

// Each row is ended by a bar. The bytes go in one at a time.
std::u32string after(std::string_view bytes) {
    console::Terminal terminal{columns, rows};
    for (const char& byte : bytes) {
        terminal.write({&byte, 1});
    }
    std::u32string text;
    for (unsigned row = 0; row < rows; ++row) {
        for (unsigned column = 0; column < columns; ++column) {
            const pc::Cell cell = terminal.at(column, row);
            text += cell.right_half ? U'>' : cell.code;
        }
        text.erase(text.find_last_not_of(U' ') + 1) += U'|';
    }
    return text;
}

} // namespace

TEST_CASE("a full line wraps only when more follows, and the last row scrolls") {
    CHECK(after("0123456789\nx") == U"0123456789|x||");
    CHECK(after("0123456789x") == U"0123456789|x||");
    CHECK(after("0123456789\033[K") == U"0123456789|||");
    CHECK(after("long line\nb\nc\nd\ne") == U"c|d|e|");
}

TEST_CASE("control characters and sequences") {
    CHECK(after("abc\b\bX\rY\tZ") == U"YXc     Z|||");
    CHECK(after("\b\ba") == U"a|||");
    CHECK(after("abcdef\rxy\033[K") == U"xy|||");
    CHECK(after("a\nb\033[H\033[2Jc") == U"c|||");
    CHECK(after("\033[2;3Hx\033[Ay\033[99999999999Bz\033[3Dw") == U"   y|  x|  w z|");
    CHECK(after("\033[1;31;4mred\033[?25l\a") == U"red|||");
}

TEST_CASE("UTF-8") {
    CHECK(after("é日e\u0301!") == U"é日>e!|||");
    CHECK(after("012345678日") == U"012345678|日>||");
    CHECK(after("\xE6\x97x\xFF\x80") == U"\uFFFDx\uFFFD\uFFFD|||");
}

TEST_CASE("no bytes take the cursor off the screen") {
    constexpr std::string_view pieces = "\033\033[[;;019ABCDHJK\n\r\t\bx\xE6\x97\xA5";
    std::mt19937 random{1}; // NOLINT(cert-msc32-c,cert-msc51-cpp)
    console::Terminal terminal{columns, rows};
    for (unsigned i = 0; i < 50'000; ++i) {
        terminal.write(pieces.substr(random() % pieces.size(), 1 + random() % 3));
        REQUIRE((terminal.cursor_column() < columns && terminal.cursor_row() < rows));
    }
}
