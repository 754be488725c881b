#include "servers/root/calls/media_calls.h"

#include "libfs/common/result.h"

namespace root {

using protocol::Error;
using protocol::Result;

Result<void> MediaCalls::tell(l4::ThreadId caller, std::span<const char> fact) {
    const Task* task = supervisor_.sender(caller);
    if (task == nullptr || task->role != Role::server ||
        supervisor_.servers.of(*task).has_started) {
        return std::unexpected(Error::access_denied);
    }
    // Of the manifest's own servers, an operator needs only to know which disks they have.
    WiredServer& server = supervisor_.servers.of(*task);
    const std::size_t room = (server.is_added ? 256 : 4) * task::layout::kib;
    server.fact_bytes += sizeof(std::string) + fact.size();
    if (server.fact_bytes > room) {
        server.has_more_facts = true;
        return std::unexpected(Error::no_space);
    }
    server.facts.emplace_back(fact.data(), fact.size());
    return {};
}

Result<void> MediaCalls::may_look(l4::ThreadId caller) {
    const Task* task = supervisor_.sender(caller);
    const bool may = task != nullptr &&
                     (task->role == Role::server ? supervisor_.servers.of(*task).record->shows_media
                                                 : supervisor_.is_operator(*task));
    return may ? Result<void>() : std::unexpected(Error::access_denied);
}

Result<l4::Word> MediaCalls::edition(l4::ThreadId caller) {
    TRY(may_look(caller));
    return supervisor_.additions.edition();
}

Result<protocol::Media::ShownReply> MediaCalls::shown(l4::ThreadId caller, l4::Word index) {
    TRY(may_look(caller));
    for (const Additions::Addition& each : supervisor_.additions.shown()) {
        if (index-- == 0) {
            return {{{each.on(), each.read_only ? 1U : 0U}, each.point, each.name}};
        }
    }
    return std::unexpected(Error::not_found);
}

Result<void> MediaCalls::begin_turn(l4::ThreadId caller) {
    const Task* task = supervisor_.sender(caller);
    if (task == nullptr || !supervisor_.is_operator(*task)) {
        return std::unexpected(Error::access_denied);
    }
    return supervisor_.additions.begin(task->id);
}

Result<Additions*> MediaCalls::turn_of(l4::ThreadId caller) {
    const Task* task = supervisor_.sender(caller);
    if (task == nullptr || !supervisor_.additions.has_turn(task->id)) {
        return std::unexpected(Error::access_denied);
    }
    return &supervisor_.additions;
}

Result<void> MediaCalls::end_turn(l4::ThreadId caller) {
    return TRY(turn_of(caller))->end();
}

Result<void> MediaCalls::leave_turn(l4::ThreadId caller) {
    TRY(turn_of(caller))->leave();
    return {};
}

Result<protocol::Media::RecipeReply> MediaCalls::recipe(l4::ThreadId caller, l4::Word index) {
    const std::span<const TaskRecord> recipes = TRY(turn_of(caller))->recipes;
    if (index >= recipes.size()) {
        return std::unexpected(Error::not_found);
    }
    return {{recipes[index].name, recipes[index].traits}};
}

Result<void> MediaCalls::add(l4::ThreadId caller, std::string_view recipe, std::string_view name,
                             std::string_view on, std::span<const char> arguments) {
    // Servers may take all memory, and the operator needs some to close them again.
    constexpr l4::Word least_room = 8 * task::layout::mib;
    Additions& additions = *TRY(turn_of(caller));
    if (supervisor_.quotas.spare_bytes(supervisor_.sender(caller)->app) < least_room) {
        return std::unexpected(Error::no_memory);
    }
    return additions.add(recipe, name, on, {arguments.data(), arguments.size()});
}

Result<const WiredServer*> MediaCalls::server_named(l4::ThreadId caller, std::string_view name) {
    TRY(turn_of(caller));
    const WiredServer* server = supervisor_.servers.named(name);
    return server != nullptr ? Result<const WiredServer*>(server)
                             : std::unexpected(Error::not_found);
}

Result<void> MediaCalls::check_running(l4::ThreadId caller, std::string_view name) {
    const WiredServer& server = *TRY(server_named(caller, name));
    if (server.state == WiredServer::State::running) {
        return {};
    }
    return std::unexpected(server.coming() ? Error::busy : Error::input_output);
}

Result<std::span<const char>> MediaCalls::fact(l4::ThreadId caller, std::string_view name,
                                               l4::Word index) {
    const WiredServer& server = *TRY(server_named(caller, name));
    if (index >= server.facts.size()) {
        return std::unexpected(server.has_more_facts ? Error::no_space : Error::not_found);
    }
    return server.facts[index];
}

Result<void> MediaCalls::show(l4::ThreadId caller, std::string_view name, std::string_view point,
                              l4::Word read_only) {
    return TRY(turn_of(caller))->show(name, point, read_only != 0);
}

Result<void> MediaCalls::remove(l4::ThreadId caller, std::string_view name) {
    return TRY(turn_of(caller))->remove(name);
}

} // namespace root
