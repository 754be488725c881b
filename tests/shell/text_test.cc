#include "apps/shell/text.h"

#include <doctest/doctest.h>

namespace {

using namespace shell;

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
