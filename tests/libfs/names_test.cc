#include <doctest/doctest.h>

#include <random>

#include "libfs/common/letter_case.h"
#include "libfs/common/path.h"
#include "libfs/common/utf8.h"

TEST_CASE("every scalar value survives UTF-8") {
    for (char32_t character = 0; character <= 0x10ffff; character += 17) {
        std::string text;
        fs::append_utf8(text, character);
        std::string_view rest = text;
        const bool surrogate = character >= 0xd800 && character <= 0xdfff;
        REQUIRE(fs::take_utf8(rest) == (surrogate ? std::nullopt : std::optional(character)));
    }
}

TEST_CASE("overlong, cut and stray forms are not characters") {
    for (std::string_view text : {"\xc0\xaf", "\xe0\x80\xae", "\xe2\x82", "\x80", "\xf8\x88\x80"}) {
        const std::size_t size = text.size();
        CHECK_FALSE(fs::take_utf8(text));
        CHECK(text.size() == size - 1);
    }
}

TEST_CASE("letters fold only in pairs") {
    CHECK(fs::fold_case("Höhle σ я ǆ ÿ.txt") == "HÖHLE Σ Я Ǆ Ÿ.TXT");
    CHECK(fs::fold_case("ßıſ写\xff") == "ßıſ写\xff");
}

TEST_CASE("a plain path cannot leave its directory") {
    for (const char* path : {"", "a", "a/b", "..a/...", "a b/.c"}) {
        CHECK(fs::is_plain_path(path));
    }
    for (const char* path : {"/", "/a", "a/", "a//b", ".", "..", "a/../b", "a/."}) {
        CHECK_FALSE(fs::is_plain_path(path));
    }
    CHECK(fs::is_within("a/b", "a"));
    CHECK_FALSE(fs::is_within("ab", "a"));
    CHECK(fs::is_within("/a", "/"));
    CHECK(fs::parent_path("/a") == "/");
    CHECK(fs::parent_path("/").empty());
    CHECK(fs::base_name("/a/b") == "b");
    CHECK(fs::join_paths("/", "a") == "/a");
    CHECK(fs::join_paths("/a", "/b") == "/a/b");
    CHECK(fs::join_paths("/a", "/") == "/a");
}

TEST_CASE("scanning by words agrees with scanning by bytes") {
    constexpr std::string_view alphabet = "//..0-az`{AZ@[\x7f\xaf";
    std::mt19937 random(1);
    for (int round = 0; round < 30000; ++round) {
        std::vector<char> bytes(random() % 30); // exactly, so that ASan sees any byte too many
        std::string capitals;
        for (char& byte : bytes) {
            byte = alphabet[random() % (alphabet.size() - round % 2)];
            capitals += byte >= 'a' && byte <= 'z' ? static_cast<char>(byte - 'a' + 'A') : byte;
        }
        const std::string_view text(bytes.data(), bytes.size());
        const std::string framed = "/" + std::string(text) + "/";
        const bool odd = framed.contains("//") || framed.contains("/./") || framed.contains("/../");
        std::string_view rest = text;
        CAPTURE(framed);
        REQUIRE(fs::is_plain_path(text) == (text.empty() || !odd));
        REQUIRE(fs::take_name(rest) == text.substr(0, text.find('/')));
        REQUIRE(fs::fold_case(text) == capitals);
        REQUIRE(fs::same_bytes(text, capitals) == (text == capitals));
    }
}
