#pragma once

#include "apps/shell/invocation.h"

namespace shell {

// Runs the ELF file that the first word names, with the shell's root, working directory and
// standard descriptors, and gives its exit status.
int run_program(const Words& words);

} // namespace shell
