#include "servers/access/prospects.h"

#include <algorithm>

#include "libfs/common/letter_case.h"
#include "libfs/common/path.h"
#include "servers/access/pattern.h"

namespace acl {
namespace {

// It could be an 8.3 alias, or lose its end on the way to the volume.
bool may_be_another(std::string_view name) {
    return name.contains('~') || name.ends_with('.') || name.ends_with(' ');
}

// The leading names that stand for themselves.
std::string sure_part(std::string_view path) {
    std::string sure;
    for (std::string_view name; !path.empty() && !may_be_another(name = fs::take_name(path));) {
        sure = fs::join_paths(sure, name);
    }
    return sure;
}

std::string widest_reading(std::string_view pattern) {
    std::string widest;
    while (!pattern.empty()) {
        const std::string_view name = fs::take_name(pattern);
        widest = fs::join_paths(widest, may_be_another(name) ? "*" : name);
    }
    return fs::fold_case(widest);
}

// No pattern has a NUL, so only wildcards match these names, and only a star matches both.
bool matches_all_beneath(std::string_view pattern, std::string_view directory) {
    using namespace std::string_view_literals;
    return pattern.ends_with("**") && matches(pattern, fs::join_paths(directory, "\0"sv)) &&
           matches(pattern, fs::join_paths(directory, "\0\0"sv));
}

// A path, or all that is beneath it, or both.
struct Region {
    std::string path;
    bool itself = false;
    bool beneath = false;

    // One that is sure to include it.
    [[nodiscard]] Region widened() const {
        std::string sure = sure_part(path);
        return sure == path ? *this : Region{std::move(sure), false, true};
    }

    [[nodiscard]] bool meets(std::string_view pattern) const {
        const std::string key = fs::fold_case(path);
        return (itself && matches(pattern, key)) || (beneath && may_match_beneath(pattern, key));
    }

    [[nodiscard]] bool is_covered_by(std::string_view pattern, bool ignores_case) const {
        const auto spelled = [&](std::string_view text) {
            return ignores_case ? fs::fold_case(text) : std::string(text);
        };
        return (!itself || matches(spelled(pattern), spelled(path))) &&
               (!beneath || matches_all_beneath(spelled(pattern), spelled(path)));
    }
};

} // namespace

bool may_allow(std::span<const Rule> rules, const Question& question) {
    std::vector<std::string> denials;
    for (const std::string& directory : question.hidden) {
        denials.push_back(fs::join_paths(directory, "**"));
    }
    const auto is_denied = [&](const Region& region) {
        return std::ranges::any_of(denials, [&](const std::string& denial) {
            return region.is_covered_by(denial, question.ignores_case);
        });
    };
    const Region asked = Region{question.path, !question.beneath, question.beneath}.widened();
    for (const Rule& rule : rules) {
        if (!matches_name(rule.app, question.app)) {
            continue;
        }
        if (!(question.write ? rule.verdict.write : rule.verdict.read)) {
            denials.push_back(rule.pattern);
            continue;
        }
        const std::string_view fixed = literal_prefix(rule.pattern);
        const Region reach{std::string(fixed), matches(rule.pattern, fixed), fixed != rule.pattern};
        if (asked.meets(widest_reading(rule.pattern)) && !is_denied(reach.widened())) {
            return !is_denied(asked);
        }
    }
    return false;
}

} // namespace acl
