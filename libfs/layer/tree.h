// The tree that a layer with a Redirect handler shows to one app.
//
// A path is walked name by name. Each name gets its one spelling before the handler sees it, and a
// walk stops at a link or a file, so no spelling and no link leads past the handler's verdict.
// Nothing is remembered between calls, so nothing is stale, and a restart loses nothing.
#pragma once

#include "libfs/layer/hooks.h"

namespace layer {

// One name of the tree.
struct Step {
    std::string path; // as handlers see it
    std::string name; // as its directory lists it, which for an alias is not the end of `path`
    Place usual;      // what pass() gives
    Place place;
    fs::Attributes attributes{};

    // Of a directory: whose names it has, its own place first, and which others.
    std::vector<Place> sources{};
    std::vector<std::string> added{};

    [[nodiscard]] bool is(std::uint64_t kind) const { return attributes.kind == kind; }
    [[nodiscard]] bool exists() const { return !is(protocol::kind_absent); }
};

// Its methods must be called while the layer acts for that app.
class Tree {
public:
    Tree(const detail::Hooks& hooks, std::string_view app) : hooks_(hooks), app_(app) {}

    [[nodiscard]] fs::Result<Step> walk(std::string_view path) const;
    // `path` is relative to `from`. On meets_link, it is left as the part behind the link.
    [[nodiscard]] fs::Result<Step> walk(Step from, std::string_view& path) const;

    // Lets the handler get ready for a change, and gives `step` the place that it then names.
    [[nodiscard]] fs::Result<void> prepare(Step& step, Use use) const;

    // Each name that `directory` may have, some of them twice, until `visit` says false.
    using Visitor = std::function<fs::Result<bool>(std::string_view name)>;
    [[nodiscard]] static fs::Result<void> for_each_candidate(const Step& directory,
                                                             const Visitor& visit);
    // Nothing unless `directory` shows such a name, in just that spelling.
    [[nodiscard]] fs::Result<std::optional<Step>> entry(const Step& directory,
                                                        std::string_view name) const;
    [[nodiscard]] fs::Result<bool> is_empty(const Step& directory) const;

    // Whether one rename below moves all that the layer shows beneath `from`, and nothing else.
    [[nodiscard]] fs::Result<void> check_move_of_contents(const Step& from, const Step& to) const;

private:
    [[nodiscard]] fs::Result<Place> ask(std::string_view path, const Place& usual, Use use) const;
    [[nodiscard]] fs::Result<void> gather(Step& directory) const;
    [[nodiscard]] fs::Result<void> settle(Step& step, Use use, const fs::Found* known) const;
    [[nodiscard]] fs::Result<Step> child(const Step& directory, std::string_view typed) const;
    [[nodiscard]] Step unalias(Step step) const;

    const detail::Hooks& hooks_;
    std::string_view app_;
    bool sees_aliases_ = true;
};

namespace detail {

// Whether the layer takes these for one name, aliases apart.
[[nodiscard]] bool is_same_name(std::string_view one, std::string_view other);

// The same after a restart.
[[nodiscard]] constexpr std::uint64_t hash_of(std::string_view text) {
    std::uint64_t hash = 0xcbf2'9ce4'8422'2325; // FNV-1a
    for (const unsigned char byte : text) {
        hash = (hash ^ byte) * 0x100'0000'01b3;
    }
    return hash;
}

} // namespace detail
} // namespace layer
