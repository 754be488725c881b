// What the commands that look at the stack share.
#pragma once

#include "apps/shell/invocation.h"
#include "apps/shell/text.h"
#include "libfs/client/posix/paths.h"

namespace shell {

template <typename T>
bool check(Invocation& call, const posix::Result<T>& result, const std::string& subject) {
    return result || call.fail(quoted_if_needed(subject), result.error().value);
}

// The name of the task that `thread` is in.
std::string name_of(std::uint64_t thread);

} // namespace shell
