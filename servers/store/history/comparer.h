// The paths at which two versions differ.
//
// It walks both trees by name. Where they are related, it enters only the directories that lead to
// a changed slot, and looks only at those entries, so its time follows the size of the change.
//
// A file differs if its bytes, its target, its mode, its owners, its extended attributes or its
// modification time do. A directory differs only in its mode, owners and extended attributes.
#pragma once

#include "servers/store/history/files.h"

namespace store {

struct Difference {
    std::string_view path; // from "/"
    std::optional<Inode> before;
    std::optional<Inode> after; // If there are both, either both are directories or neither is.
};

[[nodiscard]] Result<bool> differ(const File& one, const File& other);

// In the order of names, with a directory before what is in it. With `only`, a plain path, it tells
// of that, of what is beneath it, and of the directories above it that only one version has.
[[nodiscard]] Result<void> compare(Branch& before, Branch& after, std::string_view only,
                                   Allowance& allowance,
                                   const std::function<Result<void>(const Difference&)>& visit);

} // namespace store
