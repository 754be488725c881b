#include "servers/access/prospects.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <random>

#include "libfs/common/path.h"

namespace acl {
namespace {

Rule reading(const char* pattern, bool allows) {
    return {.app = "*", .pattern = pattern, .verdict = {.read = allows}};
}

bool may_read_beneath(const std::vector<Rule>& rules, const char* path, bool ignores_case = false) {
    return may_allow(rules,
                     {.app = "app", .path = path, .beneath = true, .ignores_case = ignores_case});
}

TEST_CASE("a right is called refused only if the policy allows no path") {
    const std::array parts{"**", "**", "*", "a", "a", "b", "?", "a*", "*b", "?*", "??"};
    const std::array names{"a", "b", "x", "ab", "xx"};
    std::mt19937 random(12);
    const auto path_of = [&](const auto& words, std::size_t length) {
        std::string path;
        for (; length != 0; --length) {
            path = fs::join_paths(path, words[random() % words.size()]);
        }
        return path;
    };
    int refusals = 0;
    for (int round = 0; round < 1000; ++round) {
        std::vector<Rule> rules(1 + random() % 5);
        std::ranges::generate(rules, [&] {
            return reading(path_of(parts, 1 + random() % 3).c_str(), random() % 2 == 0);
        });
        const Policy policy(rules, "app");
        const std::string place = path_of(names, random() % 3);
        REQUIRE(may_allow(rules, {.app = "app", .path = place}) == policy.judge(place).read);
        if (!may_read_beneath(rules, place.c_str())) {
            ++refusals;
            for (int attempt = 0; attempt < 40; ++attempt) {
                const std::string path = fs::join_paths(place, path_of(names, 1 + attempt % 3));
                REQUIRE_FALSE(policy.judge(path).read);
            }
        }
    }
    CHECK(refusals > 300);
}

TEST_CASE("a rule that an earlier one shadows allows nothing") {
    CHECK_FALSE(may_read_beneath({reading("a/**", false), reading("a/b/*.txt", true)}, ""));
    CHECK(may_read_beneath({reading("a/*", false), reading("a/b/*.txt", true)}, ""));
}

TEST_CASE("no spelling that a volume might accept is called refused") {
    CHECK(may_read_beneath({reading("LONGNA~1/**", true)}, "Long Name"));
    CHECK(may_read_beneath({reading("long name. /**", true)}, "Long Name"));
    CHECK(may_read_beneath({reading("*~1/**", false), reading("**", true)}, "LONGNA~1"));
    const std::vector rules{reading("DOCS/**", false), reading("**", true)};
    CHECK(may_read_beneath(rules, "docs"));
    CHECK_FALSE(may_read_beneath(rules, "docs", true));
}

} // namespace
} // namespace acl
