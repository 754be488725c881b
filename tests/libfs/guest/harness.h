// Cases that run in the guest. Each prints "ok NAME" or a line for each failed check.
#pragma once

#include <protocol/puppet.h>
#include <protocol/server.h>
#include <task/stack.h>

#include <source_location>
#include <string>

#include "libfs/client/handle.h"

namespace harness {

using Where = std::source_location;

struct Case {
    Case(const char* name, void (*body)());
};

void expect(bool condition, Where where = Where::current());
void failed(std::string_view what, Where where);
[[noreturn]] void give_up(fs::Error error, Where where);

template <typename T>
T must(fs::Result<T> result, Where where = Where::current()) {
    if (!result) {
        give_up(result.error(), where);
    }
    return fs::detail::unwrap(std::move(result));
}

template <typename T>
void refused(const fs::Result<T>& result, fs::Error error, Where where = Where::current()) {
    if (result || result.error() != error) {
        failed(result ? "not refused" : protocol::name(result.error()), where);
    }
}

std::span<char*> arguments();
fs::Handle& root();
protocol::Puppet::Client puppet(std::string_view name = "puppet");
task::Id puppet_task(std::string_view name = "puppet");

// For an operator.
protocol::Statistics statistics(std::string_view server);

// No stretch of it repeats nearby, and none of its bytes is 0.
std::vector<std::byte> pattern(std::size_t size, unsigned seed = 0);
fs::Handle create(std::string_view path, std::size_t size, Where where = Where::current());

} // namespace harness

#define CASE(name)                                                                                 \
    static void name();                                                                            \
    static const harness::Case name##_case(#name, name);                                           \
    static void name()
