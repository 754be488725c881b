#include "servers/root/calls/lifecycle_calls.h"

#include <ranges>

#include "libfs/common/result.h"

namespace root {

using protocol::Error;
using protocol::Result;

idl::Deferrable<protocol::ServerLocation> LifecycleCalls::locate(l4::ThreadId caller, l4::Word on) {
    const Task* task = supervisor_.sender(caller);
    const TaskRecord* record = task != nullptr ? supervisor_.record_of(task->principal) : nullptr;
    if (record == nullptr) {
        return std::unexpected(Error::access_denied);
    }
    const auto below = supervisor_.additions.dependency(*record, on);
    if (!below) {
        return std::unexpected(Error::not_found);
    }
    const WiredServer& server = supervisor_.servers.all()[below->server];
    if (server.coming()) {
        supervisor_.servers.await(caller, server);
        return idl::deferred;
    }
    if (!server.alive()) {
        return std::unexpected(Error::input_output);
    }
    return supervisor_.servers.location(server);
}

Result<protocol::Lifecycle::VouchReply> LifecycleCalls::vouch(l4::ThreadId caller, l4::Word id,
                                                              l4::Word on, l4::Word principal) {
    const WiredServer* server = TRY(server_of(caller));
    const Task* task = supervisor_.tasks.find({id});
    const TaskRecord* record =
        task != nullptr && !task->ending ? supervisor_.record_of(task->principal) : nullptr;
    const auto below =
        record != nullptr ? supervisor_.additions.dependency(*record, on) : std::nullopt;
    if (!below || below->server != server->index) {
        return std::unexpected(Error::access_denied);
    }
    principal = principal == protocol::own_principal ? task->principal : principal;
    const TaskRecord* labelled = supervisor_.record_of(principal);
    if (labelled != record && (labelled == nullptr || task->role != Role::server ||
                               !acts_for(supervisor_.servers.of(*task), *labelled))) {
        return std::unexpected(Error::access_denied);
    }
    const l4::Word slot = supervisor_.common.server_slots.start + principal - 1; // apps follow
    return {{principal, slot, labelled->label, below->relative_path()}};
}

bool LifecycleCalls::acts_for(const WiredServer& server, const TaskRecord& principal) {
    ServerSet reached;
    const auto pass = [&reached](const TaskRecord& record) {
        for (const Dependency& on : record.on) {
            reached[on.server] = true;
        }
    };
    pass(principal);
    for (const WiredServer& other : std::views::reverse(supervisor_.servers.all())) {
        if (reached[other.index] && other.per_app) {
            pass(*other.record);
        }
    }
    return reached[server.index] && server.per_app;
}

Result<protocol::Lifecycle::StandingOfReply> LifecycleCalls::standing_of(l4::ThreadId caller,
                                                                         std::string_view label) {
    TRY(server_of(caller));
    l4::Word principal = supervisor_.servers.all().size();
    while (const TaskRecord* app = supervisor_.record_of(++principal)) {
        if (app->label == label) {
            return {{1, app->is_operator ? 1U : 0U}};
        }
    }
    return {};
}

Result<void> LifecycleCalls::vouch_operator(l4::ThreadId caller, l4::Word id) {
    TRY(server_of(caller));
    const Task* task = supervisor_.tasks.find({id});
    if (task == nullptr || !supervisor_.is_operator(*task)) {
        return std::unexpected(Error::access_denied);
    }
    return {};
}

Result<void> LifecycleCalls::started(l4::ThreadId caller, l4::Word per_app) {
    WiredServer* server = TRY(starting_server_of(caller));
    server->per_app = per_app != 0;
    supervisor_.started(*server);
    return {};
}

idl::Deferrable<void> LifecycleCalls::failed(l4::ThreadId caller, l4::Word error, l4::Word on) {
    WiredServer* server = TRY(starting_server_of(caller));
    const std::vector<Dependency>& below = server->record->on;
    supervisor_.failed(*server, static_cast<Error>(error),
                       on < below.size() ? &below[on] : nullptr);
    return idl::deferred;
}

Result<void> LifecycleCalls::choose(l4::ThreadId caller, std::string_view type) {
    return supervisor_.servers.choose(*TRY(starting_server_of(caller)), type);
}

Result<WiredServer*> LifecycleCalls::server_of(l4::ThreadId caller) {
    const Task* task = supervisor_.sender(caller);
    if (task == nullptr || task->role != Role::server) {
        return std::unexpected(Error::access_denied);
    }
    return &supervisor_.servers.of(*task);
}

Result<WiredServer*> LifecycleCalls::starting_server_of(l4::ThreadId caller) {
    WiredServer* server = TRY(server_of(caller));
    if (server->state != WiredServer::State::starting) {
        return std::unexpected(Error::access_denied);
    }
    return server;
}

} // namespace root
