#pragma once

#include <l4/types.h>

#include <string_view>

namespace conform {

// Runs every case against the server that `partner` is connected to, and prints a line for each.
// False if any failed.
[[nodiscard]] bool run_suite(std::string_view server, l4::ThreadId partner);

} // namespace conform
