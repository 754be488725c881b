// The jobs that `&` has started. Each stays known until someone has been told how it ended, so none
// fails unseen: `wait` gives its status, a prompt shows it, or else the shell's own status has it.
#pragma once

#include "apps/shell/language/job.h"

namespace shell::background {

void start(const Statement& statement);

// Takes note of those that have ended, which frees what they held.
void collect();

// For a prompt: prints how they ended, and forgets them.
void announce();

enum class Parting : std::uint8_t { wait, stop };

// Before the shell ends. False if a job failed or had to be stopped, which it reports.
[[nodiscard]] bool finish(Parting parting);

// Whether `name`, such as %1, stands for a job. If so, signals it, or fails `call`.
bool signal(Invocation& call, const std::string& name, int number);

} // namespace shell::background
