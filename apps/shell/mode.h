#pragma once

#include <sys/types.h>

#include <optional>
#include <string_view>

namespace shell {

// The permission bits that chmod's `change`, such as "640" or "u+x,go-w", makes of the whole mode
// `old`. `mask` is the umask. Nothing if it is malformed.
[[nodiscard]] std::optional<mode_t> changed_mode(std::string_view change, mode_t old, mode_t mask);

} // namespace shell
