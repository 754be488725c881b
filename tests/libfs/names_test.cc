#include <doctest/doctest.h>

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
}
