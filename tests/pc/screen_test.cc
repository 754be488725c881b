#include <doctest/doctest.h>
#include <pc/screen.h>

#include <algorithm>
#include <string_view>
#include <vector>

namespace {

using namespace std::string_view_literals;

// One glyph, 'A': a box of 3 by 2 pixels, 1 from the left and on the base line, that holds 100 001.
constexpr auto font_file = "FILE\0\0\0\4PFF2"
                           "ASCE\0\0\0\2\0\16"
                           "CHIX\0\0\0\11\0\0\0A\0\0\0\0\57"
                           "DATA\xFF\xFF\xFF\xFF"
                           "\0\3\0\2\0\1\0\0\0\10\x84"sv;

} // namespace

TEST_CASE("a glyph is drawn in each pixel format, and nothing else is touched") {
    struct Case {
        std::uint32_t bytes;
        pc::ScreenFormat::Colour red, green, blue;
        std::uint32_t grey;
    };
    for (const Case& test :
         {Case{4, {16, 8}, {8, 8}, {0, 8}, 0xC0C0C0}, Case{4, {8, 8}, {16, 8}, {24, 8}, 0xC0C0C000},
          Case{4, {20, 10}, {10, 10}, {0, 10}, 0x300C0300},
          Case{3, {0, 8}, {8, 8}, {16, 8}, 0xC0C0C0}, Case{2, {11, 5}, {5, 6}, {0, 5}, 0xC618}}) {
        const pc::ScreenFormat format{0, 16, 32, 80, test.bytes, {test.red, test.green, test.blue}};
        std::vector<std::uint8_t> memory(format.size(), 0xEE);
        std::vector<std::uint8_t> expected = memory;
        for (unsigned y = 0; y < 16; ++y) {
            for (unsigned x = 0; x < 8; ++x) {
                const bool lit = (x == 1 && y == 12) || (x == 3 && y == 13);
                for (unsigned i = 0; i < test.bytes; ++i) {
                    expected[(16 + y) * 80 + (8 + x) * test.bytes + i] =
                        lit ? test.grey >> 8 * i : 0;
                }
            }
        }
        pc::Screen{format, memory.data(), {font_file.data(), font_file.size()}}.draw(1, 1, {'A'});
        CHECK(memory == expected);
    }
}

TEST_CASE("a dense screen has larger characters") {
    const pc::Screen screen{{0, 3840, 2160, 3840 * 4, 4, {}}, nullptr, {}};
    CHECK(screen.columns() == 120);
    CHECK(screen.rows() == 33);
}

TEST_CASE("a font that is cut short is never read past its end") {
    for (std::size_t size = 0; size < font_file.size(); ++size) {
        const std::vector<char> file(font_file.begin(), font_file.begin() + size);
        const pc::Glyph glyph = pc::Font{file.data(), size}.glyph('A');
        CHECK(std::ranges::count(glyph.rows, 0) == pc::cell_height);
    }
}
