// Canonical paths, and the keys that rules match, of the tree below.
//
// A key is a canonical path as its volume spells it, so all spellings of a file have one key. Below
// a view, some volumes may ignore case and others not. A key then starts with one more name, which
// says which kind the file is on, so that a rule's wildcards can match accordingly.
#pragma once

#include "libfs/client/spelling.h"

namespace acl {

constexpr std::string_view folding_mark = "folding";
constexpr std::string_view exact_mark = "exact";

class Names {
public:
    struct Place {
        std::string path;
        std::string key;
        fs::Result<fs::Attributes> attributes; // an error if the lookup stopped short of the end

        [[nodiscard]] bool is(std::uint64_t kind) const {
            return attributes && attributes->kind == kind;
        }
    };

    Names(fs::Handle root, fs::Spelling spelling) : root_(std::move(root)), spelling_(spelling) {}

    [[nodiscard]] const fs::Handle& root() const { return root_; }
    [[nodiscard]] const fs::Spelling& spelling() const { return spelling_; }
    [[nodiscard]] fs::Result<std::string> key(std::string_view path) const;

    // Even a path that leads nowhere gets a place, so that it is judged before its error is shown.
    // One that goes through a symbolic link gets the link's: the rest is judged where that leads.
    [[nodiscard]] fs::Result<Place> resolve(std::string_view path) const;

    // The canonical form of as much of `path` as exists, and what is left of it.
    [[nodiscard]] std::pair<std::string, std::string_view> walk(std::string_view path) const;

private:
    fs::Handle root_;
    fs::Spelling spelling_;
};

} // namespace acl
