// The stack file's rules, as patterns of keys (names.h).
#pragma once

#include "libfs/server/options.h"
#include "servers/access/names.h"
#include "servers/access/policy.h"

namespace acl {

// As the stack file writes them.
[[nodiscard]] std::vector<Rule> written_rules(const fs::Options& options);

[[nodiscard]] fs::Result<std::vector<Rule>> read_rules(const fs::Options& options,
                                                       const Names& names);

} // namespace acl
