// The questions of `baklava check`, for which it runs this program as an app.
// docs/extending/descriptions.md has their format.
#pragma once

#include "libfs/server/options.h"

namespace acl {

// Prints the answers. False if there are no questions, as when it is started as a server.
[[nodiscard]] bool answer_questions(const fs::Options& options);

} // namespace acl
