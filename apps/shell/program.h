#pragma once

#include "apps/shell/invocation.h"

namespace shell {

inline constexpr int not_found_status = 127;

// Runs the ELF file that the first word names, with the shell's root, working directory and
// standard descriptors, and gives its exit status.
int run_program(const Words& words);

} // namespace shell
