#pragma once

#include <optional>
#include <string_view>

#include "apps/shell/invocation.h"
#include "apps/shell/language/background.h"

namespace shell {

// Runs a built-in command or a program, and gives its exit status.
int run_command(const Words& words);

// Runs statements up to a syntax error, an interruption or, with `stop_at_failure`, the first that
// fails. Gives the last one's status.
int run_script(std::string_view script, bool stop_at_failure, Dollar dollar = Dollar::ordinary);

// The first in `script`, which may only be that it stops in the middle of a statement.
std::optional<SyntaxError> find_syntax_error(std::string_view script);

// Ends the shell, after its jobs.
[[noreturn]] void leave(int status, background::Parting parting);

} // namespace shell
