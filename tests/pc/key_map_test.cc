#include "servers/console/key_map.h"

#include <doctest/doctest.h>

namespace {

std::string typed(std::initializer_list<std::uint8_t> scan_codes) {
    console::KeyMap map;
    std::string text;
    for (const std::uint8_t code : scan_codes) {
        text += map.translate(code);
    }
    return text;
}

} // namespace

TEST_CASE("shift lasts while either key is down") {
    CHECK(typed({0x2A, 0x36, 0xAA, 0x1E, 0x9E, 0x02, 0xB6, 0x1E, 0x02}) == "A!a1");
}

TEST_CASE("caps lock affects letters only, and doesn't toggle as it repeats") {
    CHECK(typed({0x3A, 0x3A, 0xBA, 0x1E, 0x02, 0x2A, 0x1E, 0xAA, 0x3A, 0xBA, 0x1E}) == "A1aa");
}

TEST_CASE("control and alt") {
    CHECK(typed({0x1D, 0x20, 0x9D, 0x20}) == "\004d");
    CHECK(typed({0xE0, 0x1D, 0xE0, 0x4B, 0xE0, 0x9D, 0xE0, 0x4B}) == "\033[1;5D\033[D");
    CHECK(typed({0x38, 0x30}) == "\033b");
}

TEST_CASE("the keypad follows num lock") {
    CHECK(typed({0x47, 0xE0, 0x35, 0xE0, 0x1C, 0x45, 0xC5, 0x47, 0x4A, 0x4C}) == "7/\r\033[H-");
}

TEST_CASE("the false modifiers around Delete and in Pause change nothing") {
    CHECK(typed({0xE0, 0x2A, 0xE0, 0x53, 0x1E}) == "\033[3~a");
    CHECK(typed({0xE1, 0x1D, 0x45, 0xE1, 0x9D, 0xC5, 0x1E, 0x47}) == "a7");
}
