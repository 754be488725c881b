#include "servers/root/calls/stack_calls.h"

#include "libfs/common/result.h"

namespace root {

using protocol::Error;
using protocol::Result;

Result<const WiredServer*> StackCalls::server_at(l4::ThreadId caller, l4::Word index) {
    if (supervisor_.sender(caller) != nullptr) {
        for (const WiredServer& server : supervisor_.servers.all()) {
            if (server.state != WiredServer::State::vacant && index-- == 0) {
                return &server;
            }
        }
    }
    return std::unexpected(Error::not_found);
}

Result<protocol::Stack::ServerReply> StackCalls::server(l4::ThreadId caller, l4::Word index) {
    const WiredServer& server = *TRY(server_at(caller, index));
    const protocol::ServerRecord record{.thread = server.thread().raw,
                                        .running = server.alive() && !server.coming() ? 1U : 0U,
                                        .restarting = server.coming() ? 1U : 0U,
                                        .on_count = server.record->on.size(),
                                        .restarts = server.restarts,
                                        .losses = server.losses};
    return protocol::Stack::ServerReply{record, server.record->name, server.record->type};
}

Result<std::string_view> StackCalls::server_on(l4::ThreadId caller, l4::Word index,
                                               l4::Word position) {
    const TaskRecord& record = *TRY(server_at(caller, index))->record;
    if (position >= record.on.size()) {
        return std::unexpected(Error::not_found);
    }
    const Dependency& on = record.on[position];
    reply_ = supervisor_.servers.all()[on.server].record->name;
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

Result<WiredServer*> StackCalls::victim(l4::ThreadId caller, l4::Word id) {
    if (operator_of(caller) == nullptr) {
        return std::unexpected(Error::access_denied);
    }
    const Task* task = supervisor_.tasks.find({id});
    if (task == nullptr || task->role != Role::server ||
        !(supervisor_.servers.of(*task).alive() || supervisor_.servers.of(*task).coming())) {
        return std::unexpected(Error::no_such_task);
    }
    return &supervisor_.servers.of(*task);
}

Result<void> StackCalls::kill(l4::ThreadId caller, l4::Word id) {
    supervisor_.kill(*TRY(victim(caller, id)));
    return {};
}

Result<void> StackCalls::cycle_power(l4::ThreadId caller, l4::Word id) {
    supervisor_.cycle_power(*TRY(victim(caller, id)));
    return {};
}

idl::Deferrable<void> StackCalls::power_off(l4::ThreadId caller, l4::Word status) {
    if (const Task* task = supervisor_.sender(caller);
        task != nullptr && task->role == Role::console) {
        status == 0 ? supervisor_.interrupt() : supervisor_.power_off(*task, 0);
        return protocol::Result<void>{};
    }
    Task* app = operator_of(caller);
    if (app == nullptr) {
        return std::unexpected(Error::access_denied);
    }
    supervisor_.power_off(*app, status);
    return idl::deferred;
}

Task* StackCalls::operator_of(l4::ThreadId caller) {
    Task* task = supervisor_.sender(caller);
    return task != nullptr && supervisor_.is_operator(*task) ? task : nullptr;
}

} // namespace root
