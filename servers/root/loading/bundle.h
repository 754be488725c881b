// The boot bundle: a ustar archive of the manifest, the programs and their input.
#pragma once

#include <optional>
#include <string_view>

namespace root {

// The bytes of the regular file `name`. A damaged archive ends where the damage starts.
[[nodiscard]] std::optional<std::string_view> find_member(std::string_view archive,
                                                          std::string_view name);

} // namespace root
