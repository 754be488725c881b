// What the rules let one app do. The first rule that matches a path decides, and no match denies.
//
// Paths and patterns come here as *keys*: canonical, and with letter case folded if the volume
// ignores it. So every spelling of a file has the same verdict.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace acl {

struct Verdict {
    bool read = false;
    bool write = false;
    bool exclusive = false;
};

struct Rule {
    std::string app;
    std::string pattern;
    Verdict verdict;
};

class Policy {
public:
    Policy(std::span<const Rule> rules, std::string_view app);

    [[nodiscard]] Verdict judge(std::string_view key) const;

    // Whether the app may learn that the name exists, and its attributes: if it has any right to
    // it, can list its directory anyway, or must pass through it to reach what it has a right to.
    [[nodiscard]] bool may_see(std::string_view key) const;

    // A move changes two places, and must not make readable what was not.
    [[nodiscard]] bool may_move(std::string_view key, std::string_view new_key) const;

    // What the app may do with any path, however it is spelled. Nothing if its verdict depends on
    // the path, or if any app's files can be exclusive, as every open file's place then matters.
    [[nodiscard]] const Verdict& everywhere() const { return everywhere_; }

private:
    std::vector<Rule> rules_;
    Verdict everywhere_;
};

} // namespace acl
