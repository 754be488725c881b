#include "servers/access/policy.h"

#include <doctest/doctest.h>

#include <algorithm>

#include "libfs/common/path.h"
#include "libfs/server/open_paths.h"
#include "servers/access/pattern.h"
#include "tests/seeded_random.h"

using acl::matches;

TEST_CASE("patterns") {
    CHECK(matches("**", ""));
    CHECK(matches("x/**", "x"));
    CHECK(matches("x/**", "x/y/z"));
    CHECK_FALSE(matches("x/**", "xy"));
    CHECK_FALSE(matches("x", "x/y"));
    CHECK_FALSE(matches("*", "x/y"));
    CHECK_FALSE(matches("*", ""));
    CHECK(matches("**/*.key", "a.key"));
    CHECK(matches("**/b/*.key", "b/b/a.key.key"));
    CHECK_FALSE(matches("**/*.key", "a.key/b"));
    CHECK(matches("h?hle", "höhle"));
    CHECK_FALSE(matches("*a*a*a*a*a*a*a*a*a*b", std::string(255, 'a')));
    CHECK(acl::literal_prefix("a/b/c*/d") == "a/b");
    CHECK(acl::literal_prefix("**").empty());
}

TEST_CASE("the first rule for the app wins, and none denies") {
    const std::vector<acl::Rule> rules{{"*", "secret/**", {}},
                                       {"one", "secret/open/**", {true, true}},
                                       {"one", "home/one/drop/**", {false, true}},
                                       {"one", "home/one/**", {true, true}},
                                       {"two", "**", {true, false}}};
    const acl::Policy one(rules, "one");
    CHECK_FALSE(one.judge("secret/open/a").read);
    CHECK_FALSE(one.judge("other").read);
    CHECK(one.judge("home/one/a").write);
    CHECK(acl::Policy(rules, "two").judge("other").read);

    CHECK(one.may_see("home"));
    CHECK_FALSE(one.may_see("home/two"));
    CHECK_FALSE(one.may_see("secret"));

    CHECK(one.may_move("home/one/a", "home/one/drop/a"));
    CHECK_FALSE(one.may_move("home/one/drop/a", "home/one/a"));
    CHECK_FALSE(one.may_move("home/one/a", "secret/a"));
}

TEST_CASE("an exclusive file locks its directory's files to other apps, and follows a rename") {
    fs::OpenPaths paths;
    {
        const fs::OpenPaths::Ticket ticket(paths, "one", "db/a", true, true);
        CHECK(paths.is_locked("two", "db/b", false));
        CHECK_FALSE(paths.is_locked("one", "db/b", true));
        CHECK_FALSE(paths.is_locked("two", "other/b", true));
        paths.renamed("db", "moved");
        CHECK(paths.is_locked("two", "moved/b", false));
        CHECK_FALSE(paths.is_locked("two", "db/b", false));
    }
    CHECK_FALSE(paths.is_locked("two", "moved/b", true));
    const fs::OpenPaths::Ticket shared(paths, "one", "db/a", true, false);
    CHECK(paths.is_locked("two", "db/b", true));
    CHECK_FALSE(paths.is_locked("two", "db/b", false));
}

TEST_CASE("names go unjudged only if no spelling can matter") {
    const acl::Rule all{"*", "**", {.read = true, .write = true}};
    const auto everywhere = [](const std::vector<acl::Rule>& rules) {
        const acl::Verdict verdict = acl::Policy(rules, "shell").everywhere();
        return std::string(verdict.read ? "r" : "") + (verdict.write ? "w" : "");
    };
    CHECK(everywhere({all}) == "rw");
    CHECK(everywhere({{"shell", "**", {.read = true}}, all}) == "r");
    CHECK(everywhere({{"other", "secret/**", {}}, all, {"*", "late/**", {}}}) == "rw");
    CHECK(everywhere({}).empty());
    CHECK(everywhere({{"*", "secret/**", {}}, all}).empty());
    CHECK(everywhere({{"*", "**/*.txt", all.verdict}}).empty());
    CHECK(everywhere({{"other", "db/**", {.read = true, .exclusive = true}}, all}).empty());
}

TEST_CASE("a verdict for all beneath a directory is that of each path but the exceptions") {
    const std::vector<std::string> words{"a", "b", "ab", "*", "a*", "?", "**", "a**"};
    const std::vector<std::string> names{"a", "b", "ab", "c"};
    tests::Random random(1);
    const auto path_of = [&](const std::vector<std::string>& choices, std::uint64_t length) {
        std::string path;
        for (; length != 0; --length) {
            path = fs::join_paths(path, random.among(choices));
        }
        return path;
    };
    int uniform = 0;
    int fenced = 0;
    for (int round = 0; round < 4000; ++round) {
        std::vector<acl::Rule> rules;
        for (auto count = random.below(4); count != 0; --count) {
            rules.push_back({"*",
                             path_of(words, random.below(4)),
                             {random.one_in(2), random.one_in(2)},
                             random.one_in(4)});
        }
        rules.push_back({"*", random.one_in(2) ? "**" : "a/**", {true, random.one_in(2)}});
        const acl::Policy policy(rules, "app");
        const std::string directory = path_of(names, random.below(3));
        const auto beneath = policy.beneath(directory);
        uniform += beneath ? 1 : 0;
        fenced += beneath && !beneath->exceptions.empty() ? 1 : 0;
        for (int probe = 0; beneath && probe < 12; ++probe) {
            const std::string& first = random.among(names);
            const acl::Verdict verdict = policy.judge(
                fs::join_paths(fs::join_paths(directory, first), path_of(names, random.below(3))));
            if (std::ranges::count(beneath->exceptions, first) == 0) {
                REQUIRE(verdict.read == beneath->verdict.read);
                REQUIRE(verdict.write == beneath->verdict.write);
            }
        }
    }
    CHECK(uniform > 1000);
    CHECK(fenced > 100);
}
