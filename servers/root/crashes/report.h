// The backtrace that follows a crash's first line: see docs/using/crashes.md.
#pragma once

#include "servers/root/crashes/unwind.h"
#include "servers/root/supervision/director.h"
#include "servers/root/tasks/task.h"

namespace root {

// Of a task that still has its memory. If a call returns to `blamed`, what it called is left out.
void report_backtrace(Director& director, const Task& task, const Registers& registers,
                      l4::Word blamed);

} // namespace root
