#include "servers/root/stack_calls.h"

#include <algorithm>

namespace root {

using protocol::Error;
using protocol::Result;

Result<protocol::Stack::ServerReply> StackCalls::server(l4::ThreadId caller, l4::Word index) {
    const WiredApp* app = operator_of(caller);
    if (index >= supervisor_.wiring.servers.size()) {
        return std::unexpected(Error::not_found);
    }
    const WiredServer& server = supervisor_.wiring.servers[index];
    const protocol::ServerRecord record{.thread = server.thread().raw,
                                        .running =
                                            supervisor_.tasks.find(server.id)->running() ? 1U : 0U,
                                        .on_count = server.record->on.size(),
                                        .inspector = app != nullptr ? app->inspectors[index] : 0};
    return protocol::Stack::ServerReply{record, server.record->name, server.record->type};
}

Result<std::string_view> StackCalls::server_on(l4::ThreadId caller, l4::Word index,
                                               l4::Word position) {
    const std::vector<WiredServer>& servers = supervisor_.wiring.servers;
    if (supervisor_.sender(caller) == nullptr || index >= servers.size() ||
        position >= servers[index].record->on.size()) {
        return std::unexpected(Error::not_found);
    }
    const Dependency& on = servers[index].record->on[position];
    reply_ = servers[on.server].record->name;
    if (!on.path.empty()) {
        reply_.append(on.path.starts_with('/') ? ":" : ":/").append(on.path);
    }
    return reply_;
}

Result<std::string_view> StackCalls::name_of(l4::ThreadId caller, l4::Word id) {
    const Task* task = supervisor_.tasks.find({id});
    if (supervisor_.sender(caller) == nullptr || task == nullptr || task->ending) {
        return std::unexpected(Error::no_such_task);
    }
    return task->name;
}

Result<l4::Word> StackCalls::find(l4::ThreadId caller, std::string_view name) {
    const Task* found = nullptr;
    supervisor_.tasks.for_each([&](const Task& task) {
        if ((task.role == Role::server || task.role == Role::app) && task.running() &&
            task.name == name) {
            found = &task;
        }
    });
    if (supervisor_.sender(caller) == nullptr || found == nullptr) {
        return std::unexpected(Error::no_such_task);
    }
    return found->id.raw;
}

Result<void> StackCalls::kill(l4::ThreadId caller, l4::Word id) {
    if (operator_of(caller) == nullptr) {
        return std::unexpected(Error::access_denied);
    }
    Task* server = supervisor_.tasks.find({id});
    if (server == nullptr || server->role != Role::server || !server->running()) {
        return std::unexpected(Error::no_such_task);
    }
    supervisor_.kill(*server);
    return {};
}

idl::Deferrable<void> StackCalls::power_off(l4::ThreadId caller, l4::Word status) {
    const WiredApp* app = operator_of(caller);
    if (app == nullptr) {
        return std::unexpected(Error::access_denied);
    }
    supervisor_.power_off(*supervisor_.tasks.find(app->id), status);
    return idl::deferred;
}

const WiredApp* StackCalls::operator_of(l4::ThreadId caller) {
    const Task* task = supervisor_.sender(caller);
    if (task == nullptr) {
        return nullptr;
    }
    const std::vector<WiredApp>& apps = supervisor_.wiring.apps;
    const auto app = std::ranges::find(apps, task->id, &WiredApp::id);
    return app != apps.end() && app->record->is_operator ? &*app : nullptr;
}

} // namespace root
