#include "servers/root/loading/loader.h"

#include <string>

#include "servers/root/loading/bundle.h"
#include "servers/root/supervision/output.h"

namespace root {

std::string_view required_member(std::string_view bundle, std::string_view name) {
    const auto bytes = find_member(bundle, name);
    if (!bytes) {
        give_up(Status::crash, Line{"the bundle has no '%.*s'", int(name.size()), name.data()});
    }
    return *bytes;
}

std::expected<void, LoadError> Loader::load(Task& task, const TaskRecord& record,
                                            Launch launch) const {
    std::string strings{record.name};
    strings += '\0';
    for (const auto* list : {&record.arguments, &record.environment}) {
        for (const std::string_view text : *list) {
            strings.append(text) += '\0';
        }
    }
    launch.strings = strings;
    launch.startup.argument_count = 1 + record.arguments.size();
    launch.startup.dependency_count = record.on.size();
    launch.device.memory = record.memory;
    if (record.is_driver) {
        launch.device.entitlement = record.hardware;
    }
    if (!record.input.empty()) {
        launch.input = required_member(bundle, record.input);
    }
    task.built_in = required_member(bundle, record.program);
    return task.load(ProgramFile{task.built_in}, launch);
}

void Loader::load_first(Task& task, const TaskRecord& record, const Device& device,
                        std::string_view input) const {
    const auto loaded = load(task, record, {.startup = common, .input = input, .device = device});
    if (!loaded) {
        give_up(Status::failure,
                Line{"cannot start %s: its program %s", task.name.c_str(), loaded.error().reason});
    }
}

} // namespace root
