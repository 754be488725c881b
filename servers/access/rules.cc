// A rule may spell a name in any way that an app may, so one rule can become several.
#include "servers/access/rules.h"

#include <task/task.h>

#include "libfs/client/links.h"
#include "servers/access/pattern.h"

namespace acl {
namespace {

using fs::join_paths;
using fs::Result;

// A pattern, as the leading names that have no wildcard and the others.
struct Parts {
    std::string fixed;
    std::string_view wild;
};

// What the volume would make of the pattern as a path: FAT stores no dot at a name's end. A rule
// that allows keeps one that follows a star, since "*." is not meant to be "*".
std::string as_stored(const Names& names, std::string_view pattern, bool allows) {
    const auto spelled = names.root().ask(pattern, fs::call::Spell{});
    std::string_view keys = spelled ? std::string_view(spelled->key) : std::string_view();
    std::string stored;
    while (!pattern.empty()) {
        const std::string_view name = fs::take_name(pattern);
        const std::string_view key = fs::take_name(keys);
        const bool keeps = key.empty() || (allows && key.ends_with('*') && !name.ends_with('*'));
        stored = join_paths(stored, keeps ? name : key);
    }
    return stored;
}

Result<void> add_spellings(std::vector<Rule>& rules, const Names& names, const Rule& rule,
                           const Parts& parts) {
    const std::size_t first = rules.size();
    const auto add = [&](std::string_view mark, std::string_view pattern, bool narrows = false) {
        Rule form{rule.app, join_paths(mark, pattern), rule.verdict, rule.narrows || narrows};
        const auto is_same = [&](const Rule& each) { return each.pattern == form.pattern; };
        if (std::none_of(rules.begin() + std::ptrdiff_t(first), rules.end(), is_same)) {
            rules.push_back(std::move(form));
        }
    };
    const auto [known, missing] = names.walk(parts.fixed);
    const std::string canonical = join_paths(known, missing);
    const std::string fixed = TRY(names.spelling().key(names.root(), canonical));
    const std::string exact = join_paths(fixed, parts.wild);
    if (names.spelling().is_exact() || matches(exact, "")) {
        add("", exact);
    }
    if (names.spelling().is_exact()) {
        return {};
    }
    const bool is_marked = names.spelling().asks();
    const std::string_view mark = is_marked ? folding_mark : "";
    add(mark, join_paths(fixed, fs::fold_case(parts.wild)));
    add(mark, as_stored(names, join_paths(canonical, parts.wild),
                        rule.verdict.read || rule.verdict.write));
    if (is_marked) {
        add("*", exact);
        // The directories above an exact volume may be on one that folds.
        const std::string_view above = fs::parent_path(parts.wild);
        const std::string folded =
            join_paths(fs::fold_case(above), fs::relative_path(parts.wild, above));
        add(exact_mark, join_paths(fixed, folded), true);
    }
    return {};
}

// Where `path` leads, with its symbolic links followed, and those links. Nothing need be there.
std::string destination(const Names& names, std::string_view path,
                        std::vector<std::string>& links) {
    fs::Resolver place(names.root());
    for (auto going = place.start(path); going;) {
        auto link = names.root().ask(place.path(), fs::call::ReadLink{});
        if (!link) {
            break;
        }
        links.emplace_back(fs::Call::of(*link, place.path()).subject());
        going = place.go_on(fs::Error::meets_link, fs::LastLink::follow);
    }
    return std::string(place.links_met() != 0 ? place.path() : path);
}

// Files are judged where they are, so a rule that names one through a symbolic link has to follow
// it. But whoever made the link chose where to, so there the rule can only take rights away.
Result<void> add_rule(std::vector<Rule>& rules, const Names& names, Rule rule) {
    const std::string_view fixed = literal_prefix(rule.pattern);
    const std::string_view wild = fs::relative_path(rule.pattern, fixed);
    std::vector<std::string> links;
    std::string real = destination(names, fixed, links);
    // Else the app could remove one, and be rid of the rule when this server next starts.
    for (const std::string& link : links) {
        if (!rule.verdict.read || !rule.verdict.write) {
            TRY(add_spellings(rules, names, {rule.app, {}, {.read = true}, true}, {link, {}}));
        }
    }
    TRY(add_spellings(rules, names, rule, {std::string(fixed), wild}));
    if (real == fixed) {
        return {};
    }
    if (rule.verdict.read || rule.verdict.write) {
        task::report("/" + std::string(fixed) + " leads to /" + real +
                     " by a symbolic link, and its rule allows nothing there");
    }
    rule.narrows = true;
    return add_spellings(rules, names, rule, {std::move(real), wild});
}

} // namespace

std::vector<Rule> written_rules(const fs::Options& options) {
    std::vector<Rule> rules;
    for (int number = 0;; ++number) {
        const std::string key = "rules." + std::to_string(number);
        const auto path = options.text(key + ".path");
        if (!path) {
            return rules;
        }
        Rule rule{.app = std::string(options.text(key + ".app").value_or("*"))};
        for (std::string_view written = *path; !written.empty();) {
            rule.pattern = join_paths(rule.pattern, fs::take_name(written));
        }
        rule.verdict.exclusive = options.flag(key + ".exclusive", false);
        for (int index = 0; auto word = options.text(key + ".allow." + std::to_string(index));
             ++index) {
            rule.verdict.read |= *word == "read";
            rule.verdict.write |= *word == "write";
        }
        rules.push_back(std::move(rule));
    }
}

Result<std::vector<Rule>> read_rules(const fs::Options& options, const Names& names) {
    std::vector<Rule> rules;
    for (Rule& rule : written_rules(options)) {
        TRY(add_rule(rules, names, std::move(rule)));
    }
    return rules;
}

} // namespace acl
