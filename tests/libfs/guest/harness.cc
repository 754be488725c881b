#include "tests/libfs/guest/harness.h"

#include <task/task.h>

#include <cstdio>
#include <cstdlib>

namespace harness {
namespace {

int failures = 0;
std::span<char*> given;

std::vector<std::pair<const char*, void (*)()>>& cases() {
    static std::vector<std::pair<const char*, void (*)()>> all;
    return all;
}

} // namespace

Case::Case(const char* name, void (*body)()) {
    cases().emplace_back(name, body);
}

void failed(std::string_view what, Where where) {
    std::printf("FAILED %s:%u: %s\n", where.file_name(), unsigned{where.line()},
                std::string(what).c_str());
    ++failures;
}

void expect(bool condition, Where where) {
    if (!condition) {
        failed("false", where);
    }
}

void give_up(fs::Error error, Where where) {
    failed(protocol::name(error), where);
    std::exit(1);
}

std::span<char*> arguments() {
    return given;
}

fs::Handle& root() {
    return fs::root();
}

protocol::Puppet::Client puppet(std::string_view name) {
    return {must(task::find(name))};
}

task::Id puppet_task(std::string_view name) {
    return task::id_of(puppet(name).thread.raw);
}

protocol::Statistics statistics(std::string_view server) {
    for (const task::ServerInfo& each : must(task::servers())) {
        if (each.name == server) {
            return must(protocol::Inspect::Client{each.thread}.statistics());
        }
    }
    give_up(fs::Error::no_such_task, Where::current());
}

std::vector<std::byte> pattern(std::size_t size, unsigned seed) {
    std::vector<std::byte> bytes(size);
    for (std::byte& byte : bytes) {
        seed = seed * 1664525 + 1013904223;
        byte = static_cast<std::byte>(seed >> 24 | 1);
    }
    return bytes;
}

fs::Handle create(std::string_view path, std::size_t size, Where where) {
    constexpr auto flags = protocol::open_create | protocol::open_truncate;
    fs::Handle file = must(root().open(path, fs::all_rights, flags), where).handle;
    must(file.write_all(0, pattern(size)), where);
    return file;
}

} // namespace harness

int main(int argc, char** argv) {
    harness::given = {argv + 1, argv + argc};
    for (const auto& [name, body] : harness::cases()) {
        const int before = harness::failures;
        body();
        std::printf("%s %s\n", harness::failures == before ? "ok" : "FAILED", name);
    }
    return harness::failures == 0 ? 0 : 1;
}
