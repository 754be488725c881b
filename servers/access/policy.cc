#include "servers/access/policy.h"

#include <algorithm>

#include "libfs/common/path.h"
#include "servers/access/pattern.h"

namespace acl {

Policy::Policy(std::span<const Rule> rules, std::string_view app) {
    for (const Rule& rule : rules) {
        if (matches_name(rule.app, app)) {
            rules_.push_back(rule);
        }
    }
    const auto is_exclusive = [](const Rule& rule) { return rule.verdict.exclusive; };
    if (!rules_.empty() && rules_.front().pattern == "**" &&
        std::ranges::none_of(rules, is_exclusive)) {
        everywhere_ = rules_.front().verdict;
    }
}

Verdict Policy::judge(std::string_view key) const {
    for (const Rule& rule : rules_) {
        if (matches(rule.pattern, key)) {
            return rule.verdict;
        }
    }
    return {};
}

bool Policy::may_see(std::string_view key) const {
    const Verdict own = judge(key);
    if (own.read || own.write || key.empty() || judge(fs::parent_path(key)).read) {
        return true;
    }
    for (const Rule& rule : rules_) {
        if (rule.verdict.read || rule.verdict.write) {
            if (may_match_beneath(rule.pattern, key)) {
                return true;
            }
        } else if (rule.pattern.ends_with("**") && matches(rule.pattern, key)) {
            return false; // it denies all that is beneath, so later rules lead nowhere
        }
    }
    return false;
}

bool Policy::may_move(std::string_view key, std::string_view new_key) const {
    const Verdict from = judge(key);
    const Verdict to = judge(new_key);
    return from.write && to.write && (from.read || !to.read);
}

} // namespace acl
