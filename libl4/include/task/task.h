// What a task knows of itself. Only log and report make an IPC.
#pragma once

#include <l4/types.h>
#include <protocol/file_types.h>
#include <task/id.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace task {

Id self();

// The global ID of the thread that runs main. In a server, it is the thread that serves.
l4::ThreadId main_thread();

bool is_root(l4::ThreadId thread);

std::string_view name();

// The bytes that the manifest's `input` names, or none.
std::span<const std::byte> input();

// An app's connection to its stack. `server` is 0 if it has none.
protocol::FileId root_directory();

// The files that the parent put in place of stdin, stdout and stderr. `server` is 0 for the
// console.
std::span<const protocol::FileId, 3> standard_files();

// Nanoseconds since 1970, UTC.
std::int64_t now();

void sleep(std::int64_t nanoseconds);

// Writes the line "NAME: text" among the boot messages.
void log(std::string_view text);

// Writes the line "NAME: text" on the console's stderr.
void report(std::string_view text);

} // namespace task
