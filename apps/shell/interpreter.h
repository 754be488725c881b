#pragma once

#include <string_view>

#include "apps/shell/invocation.h"

namespace shell {

// Each gives an exit status.

// Runs a built-in command, or a program from the file system.
int run_command(const Words& words);

// Runs statements up to a syntax error or, with `stop_at_failure`, the first that fails.
int run_script(std::string_view script, bool stop_at_failure);

// Whether `script` stops in the middle of a statement.
bool needs_more(std::string_view script);

} // namespace shell
