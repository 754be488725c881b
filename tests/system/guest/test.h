// test-system runs the command in argv[1]. A check that fails says so on stderr, and the program
// then exits with status 1. Its input is its own ELF file, so that it can run itself as a child.
#pragma once

#include <task/child.h>

#include <initializer_list>
#include <source_location>
#include <span>
#include <string_view>

namespace test {

using Arguments = std::span<char*>;

void check(bool passed, std::source_location where = std::source_location::current());

template <typename T>
bool fails(const protocol::Result<T>& result, protocol::Error error) {
    return !result && result.error() == error;
}

// A child named "child", with this program loaded.
task::Child make_child();
task::Child start_child(std::initializer_list<std::string_view> arguments);
task::Ending run_child(std::initializer_list<std::string_view> arguments);

void check_runtime();
void check_spawn();
void check_stack();
void check_privileges();
void check_notices();
void check_restarts();

// Each two steps are "kill" or an order of recorder.idl, and a server.
void steer(Arguments steps);

[[noreturn]] void spin();
void crash(std::string_view how);
[[noreturn]] void serve(std::string_view behaviour);

} // namespace test
