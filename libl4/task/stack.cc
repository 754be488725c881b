#include <protocol/stack.h>
#include <task/stack.h>

#include <array>

#include "libl4/task/runtime.h"

namespace task {
namespace {

protocol::Stack::Client stack() {
    return {runtime::root()};
}

} // namespace

protocol::Result<std::vector<ServerInfo>> servers() {
    std::vector<ServerInfo> list;
    std::array<char, protocol::max_task_name + 1> name;
    std::array<char, protocol::max_stack_text + 1> text;
    for (;;) {
        const auto server = stack().server(list.size(), name, text);
        if (!server) {
            if (server.error() == protocol::Error::not_found) {
                return list;
            }
            return std::unexpected(server.error());
        }
        ServerInfo info{.name = std::string{server->name},
                        .type = std::string{server->type},
                        .on{},
                        .thread{server->record.thread},
                        .running = server->record.running != 0,
                        .restarting = server->record.restarting != 0,
                        .restarts = server->record.restarts,
                        .losses = server->record.losses};
        while (info.on.size() < server->record.on_count) {
            const auto on = stack().server_on(list.size(), info.on.size(), text);
            if (!on) {
                return std::unexpected(on.error());
            }
            info.on.emplace_back(*on);
        }
        list.push_back(std::move(info));
    }
}

protocol::Result<std::string> name_of(Id task) {
    std::array<char, protocol::max_task_name + 1> buffer;
    const auto name = stack().name_of(task.raw, buffer);
    if (!name) {
        return std::unexpected(name.error());
    }
    return std::string{*name};
}

protocol::Result<l4::ThreadId> find(std::string_view name) {
    const auto task = stack().find(name);
    if (!task) {
        return std::unexpected(task.error());
    }
    return l4::ThreadId{*task};
}

protocol::Result<void> kill(Id server) {
    return stack().kill(server.raw);
}

protocol::Error power_off(int status) {
    return stack().power_off(l4::Word(status)).error();
}

} // namespace task
