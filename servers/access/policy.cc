#include "servers/access/policy.h"

#include <algorithm>

#include "libfs/common/path.h"
#include "servers/access/pattern.h"

namespace acl {
namespace {

bool allows_move(const Verdict& from, const Verdict& to) {
    return from.write && to.write && (from.read || !to.read);
}

} // namespace

Policy::Policy(std::span<const Rule> rules, std::string_view app) {
    for (const Rule& rule : rules) {
        if (matches_name(rule.app, app)) {
            rules_.push_back(rule);
        }
        if (rule.verdict.exclusive) {
            exclusive_patterns_.push_back(rule.pattern);
        }
    }
    if (!rules_.empty() && rules_.front().pattern == "**" && !rules_.front().narrows &&
        exclusive_patterns_.empty()) {
        everywhere_ = rules_.front().verdict;
    }
}

Verdict Policy::judge(std::string_view key) const {
    Verdict bound{.read = true, .write = true};
    for (const Rule& rule : rules_) {
        if (matches(rule.pattern, key)) {
            bound = {bound.read && rule.verdict.read, bound.write && rule.verdict.write,
                     bound.exclusive || rule.verdict.exclusive};
            if (!rule.narrows) {
                return bound;
            }
        }
    }
    return {};
}

std::optional<Policy::Beneath> Policy::beneath(std::string_view key) const {
    Beneath found{{.read = true, .write = true}, {}};
    std::vector<std::pair<Verdict, bool>> scattered; // with whether the rule only narrows
    for (const Rule& rule : rules_) {
        if (!may_match_beneath(rule.pattern, key)) {
            continue;
        }
        const Verdict verdict{found.verdict.read && rule.verdict.read,
                              found.verdict.write && rule.verdict.write};
        if (matches_all_within(rule.pattern, key)) {
            found.verdict = verdict;
            if (rule.narrows) {
                continue;
            }
            const auto agrees = [&](const std::pair<Verdict, bool>& other) {
                const auto [own, narrows] = other;
                return (own.read == verdict.read || (narrows && own.read)) &&
                       (own.write == verdict.write || (narrows && own.write));
            };
            return std::ranges::all_of(scattered, agrees) ? std::optional(found) : std::nullopt;
        }
        if (const auto name = only_way_down(rule.pattern, key)) {
            found.exceptions.push_back(*name);
        } else {
            scattered.emplace_back(verdict, rule.narrows);
        }
    }
    return std::nullopt;
}

bool Policy::leads_to_rights(std::string_view key) const {
    for (const Rule& rule : rules_) {
        if (rule.verdict.read || rule.verdict.write) {
            if (!rule.narrows && may_match_beneath(rule.pattern, key)) {
                return true;
            }
        } else if (matches_all_within(rule.pattern, key)) {
            return false; // it denies all that is beneath, so later rules lead nowhere
        }
    }
    return false;
}

bool Policy::may_see(std::string_view key) const {
    const Verdict own = judge(key);
    return own.read || own.write || key.empty() || judge(fs::parent_path(key)).read ||
           leads_to_rights(key);
}

// A rule that names the link itself has the last word. Otherwise it may be the way to another's.
bool Policy::may_follow(std::string_view key) const {
    const Verdict own = judge(key);
    const auto names_it = [&](const Rule& rule) {
        return !rule.narrows && matches(rule.pattern, key);
    };
    return own.read || own.write ||
           (std::ranges::none_of(rules_, names_it) && leads_to_rights(key));
}

bool Policy::may_be_exclusive(std::string_view key) const {
    return std::ranges::any_of(exclusive_patterns_,
                               [&](const std::string& pattern) { return matches(pattern, key); });
}

bool Policy::may_move(std::string_view key, std::string_view new_key) const {
    return allows_move(judge(key), judge(new_key));
}

bool Policy::may_move_all_beneath(std::string_view key, std::string_view new_key) const {
    const auto from = beneath(key);
    const auto to = beneath(new_key);
    return from && to && from->exceptions.empty() && to->exceptions.empty() &&
           allows_move(from->verdict, to->verdict) && !has_exclusive_rules();
}

} // namespace acl
