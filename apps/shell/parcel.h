#pragma once

#include <string_view>

namespace shell {

// Copies the files of `run --put` into the working directory. host/baklava/machine/parcel.py has
// the format. Whatever can't be stored is named, and the result is then false.
[[nodiscard]] bool unpack(std::string_view parcel);

} // namespace shell
