// Loads the manifest's programs from the boot bundle, which stays in memory for restarts.
#pragma once

#include <string_view>

#include "servers/root/loading/manifest.h"
#include "servers/root/tasks/task.h"

namespace root {

// Ends the run if there is no such member.
std::string_view required_member(std::string_view bundle, std::string_view name);

struct Loader {
    // The record adds to what `launch` says.
    [[nodiscard]] std::expected<void, LoadError> load(Task& task, const TaskRecord& record,
                                                      Launch launch) const;

    // At boot, where a failure ends the run.
    void load_first(Task& task, const TaskRecord& record, const Device& device = {},
                    std::string_view input = {}) const;

    std::string_view bundle;
    task::Startup common;   // what every task's startup block begins with
    std::string_view shell; // the program that any app may start; empty if there is none
};

} // namespace root
