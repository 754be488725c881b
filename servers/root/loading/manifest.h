// The manifest: the stack file, as the host hands it to the root task.
//
// It is a run of NUL-terminated strings: "baklava-manifest 1", then records of `key=value` strings,
// each ended by an empty string. The first record is the console's. Servers follow, lowest first,
// then apps. docs/internals/tasks.md lists the keys.
#pragma once

#include <task/startup.h>

#include <cstddef>
#include <expected>
#include <string_view>
#include <vector>

#include "servers/root/devices/entitlement.h"

namespace root {

inline constexpr std::size_t max_servers = 128;
inline constexpr std::size_t max_apps = 64;

// What a task is on: a path in an earlier server.
struct Dependency {
    std::size_t server;
    std::string_view path;

    [[nodiscard]] std::string_view relative_path() const {
        return path.substr(path.starts_with('/') ? 1 : 0);
    }
};

struct TaskRecord {
    std::string_view name;
    std::string_view label; // of an app's connections
    std::string_view type;
    std::string_view program;
    std::string_view input;
    std::vector<Dependency> on;
    std::vector<std::string_view> arguments;
    std::vector<std::string_view> environment;
    task::Range memory{};           // physical; if it starts at 0, the root task places it
    std::string_view memory_module; // the boot module that has its first bytes
    std::uint64_t patience = 10;    // the watchdog's, in seconds; 0 is endless
    bool restarts = true;
    bool is_operator = false;
    bool is_driver = false;
    Entitlement hardware{}; // of a driver
    bool is_daemon = false;
    std::vector<TaskRecord> alternatives{}; // a server below may choose one to run in its place
    bool shows_media = false;
    std::string_view traits; // of a recipe, for operators

    [[nodiscard]] bool is_vacancy() const { return program.empty(); }
};

// Its views point into the text that it was parsed from.
struct Manifest {
    std::string_view console;
    std::string_view shell;
    bool framed = false;
    std::vector<TaskRecord> servers;
    std::vector<TaskRecord> apps;
    std::vector<TaskRecord> recipes; // for the servers that operators may add
};

struct ManifestError {
    const char* problem;
    std::string_view subject;
};

[[nodiscard]] std::expected<Manifest, ManifestError> parse_manifest(std::string_view text);

} // namespace root
