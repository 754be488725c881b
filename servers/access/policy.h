// What the rules let one app do. The first rule that matches a path decides, and no match denies.
//
// Paths and patterns come here as *keys* (names.h), so every spelling of a file has the same
// verdict.
#pragma once

#include <optional>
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
    bool narrows = false; // it decides nothing, but bounds the verdict of the rule that does
};

class Policy {
public:
    Policy(std::span<const Rule> rules, std::string_view app);

    [[nodiscard]] Verdict judge(std::string_view key) const;

    // Whether the app may learn that the name exists, and its attributes: if it has any right to
    // it, can list its directory anyway, or must pass through it to reach what it has a right to.
    [[nodiscard]] bool may_see(std::string_view key) const;

    // Whether it may learn where a symbolic link leads, and so follow it.
    [[nodiscard]] bool may_follow(std::string_view key) const;

    // Whether any app's open file there would lock its directory.
    [[nodiscard]] bool may_be_exclusive(std::string_view key) const;

    // A move changes two places, and must not make readable what was not.
    [[nodiscard]] bool may_move(std::string_view key, std::string_view new_key) const;

    // True only if that holds for whatever is in the directory, and none of it can be locked.
    [[nodiscard]] bool may_move_all_beneath(std::string_view key, std::string_view new_key) const;

    // What the app may do with all that is beneath a directory, except for what is at or beneath
    // some of its names. Nothing if no such list of names would do.
    struct Beneath {
        Verdict verdict;
        std::vector<std::string_view> exceptions;
    };
    [[nodiscard]] std::optional<Beneath> beneath(std::string_view key) const;

    // If so, the place of every open file matters.
    [[nodiscard]] bool has_exclusive_rules() const { return !exclusive_patterns_.empty(); }

    // What the app may do with any path, however it is spelled. Nothing if its verdict depends on
    // the path, or if any app's files can be exclusive, as every open file's place then matters.
    [[nodiscard]] const Verdict& everywhere() const { return everywhere_; }

private:
    [[nodiscard]] bool leads_to_rights(std::string_view key) const;

    std::vector<Rule> rules_;
    std::vector<std::string> exclusive_patterns_; // of all apps
    Verdict everywhere_;
};

} // namespace acl
