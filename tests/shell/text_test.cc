#include "apps/shell/text.h"

#include <doctest/doctest.h>

#include "apps/shell/sha256.h"

namespace {

using namespace shell;

std::string digest(std::string_view text, std::size_t piece) {
    Sha256 hash;
    for (std::size_t at = 0; at < text.size(); at += piece) {
        hash.add(text.substr(at, piece));
    }
    return hash.finish();
}

TEST_CASE("SHA-256 agrees with sha256sum around the padding's edges, in pieces of any size") {
    const std::vector<std::pair<std::size_t, std::string>> known{
        {0, "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"},
        {55, "9f4390f8d30c2dd92ec9f095b65e2b9ae9b0a925a5258e241c9f1e910f734318"},
        {56, "b35439a4ac6f0948b6d6f9e3c6af0f5f590ce20f1bde7090ef7970686ec6738a"},
        {64, "ffe054fe7ae0cb6dc65c3af9b61d5209f439851db43d0ba5997337df154668eb"},
        {1000, "41edece42d63e8d9bf515a9ba6932e1c20cbc9f5a5d134645adb5db1b9737ea3"},
    };
    for (const auto& [length, expected] : known) {
        for (const std::size_t piece : {1, 63, 64, 100, 4096}) {
            CHECK(digest(std::string(length, 'a'), piece) == expected);
        }
    }
}

TEST_CASE("sizes have units and never wrap") {
    CHECK(parse_size("3k") == 3072);
    CHECK(parse_size("2MiB") == 2 << 20);
    CHECK(parse_size("2GB") == 2'000'000'000);
    for (const char* bad : {"", "K", "-1", "1.5M", "1Q", "1Kb", "8E", "9223372036854775808"}) {
        CHECK_MESSAGE(!parse_size(bad), bad);
    }
}

TEST_CASE("short sizes round up") {
    CHECK(short_size(1023) == "1023");
    CHECK(short_size(1025) == "1.1K");
    CHECK(short_size(10239) == "10K");
    CHECK(short_size((1 << 20) - 1) == "1.0M");
}

TEST_CASE("control characters in a name never reach the terminal through an error") {
    CHECK(shell::quoted("a\n\033b") == R"('a'$'\n\033''b')");
    CHECK(cited("a\tb") == "‘a\\tb’");
}

} // namespace
