#include "servers/root/calls/spawn_calls.h"

#include <algorithm>

#include "libfs/common/result.h"

namespace root {

using protocol::Error;
using protocol::Result;

Result<l4::Word> SpawnCalls::create(l4::ThreadId caller, std::string_view name) {
    // A server that waited for a child would take a death notice for the answer.
    const Task* parent = supervisor_.sender(caller);
    if (parent == nullptr || (parent->role != Role::app && parent->role != Role::child)) {
        return std::unexpected(Error::access_denied);
    }
    const bool may =
        !supervisor_.congested(parent->app) && supervisor_.quotas.may_add_task(parent->app);
    Task* child = !may ? nullptr : supervisor_.tasks.create(Role::child, name);
    if (child == nullptr) {
        return std::unexpected(Error::busy);
    }
    child->parent = parent->id;
    child->app = parent->app;
    return child->id.raw;
}

Result<void> SpawnCalls::load(l4::ThreadId caller, l4::Word id, std::span<const std::byte> piece) {
    Task* child = TRY(unstarted_child_of(caller, id));
    if (piece.size() > supervisor_.quotas.spare_bytes(child->app)) {
        return std::unexpected(Error::no_memory);
    }
    return child->program.append({reinterpret_cast<const char*>(piece.data()), piece.size()});
}

Result<void> SpawnCalls::start(l4::ThreadId caller, l4::Word id, const protocol::LaunchFiles& files,
                               l4::Word argument_count, std::span<const char> strings) {
    Task* child = TRY(unstarted_child_of(caller, id));
    if ((!strings.empty() && strings.back() != '\0') ||
        argument_count > l4::Word(std::ranges::count(strings, '\0'))) {
        return std::unexpected(Error::invalid_argument);
    }
    Launch launch{.startup = supervisor_.common, .strings = {strings.data(), strings.size()}};
    launch.startup.argument_count = argument_count;
    launch.startup.root_directory = files.root_directory;
    launch.startup.standard_files = {files.standard_input, files.standard_output,
                                     files.standard_error};
    child->principal =
        files.may_connect != 0 ? supervisor_.tasks.find(child->parent)->principal : 0;
    if (const TaskRecord* app = supervisor_.record_of(child->principal);
        app != nullptr && !app->on.empty()) {
        Servers& servers = supervisor_.servers;
        const auto location = servers.location(servers.all()[app->on.front().server]);
        launch.startup.dependency_count = app->on.size();
        launch.startup.losses = location.losses;
        launch.startup.crashes = location.crashes;
    }
    if (const auto loaded = child->load(child->program, launch); !loaded) {
        return std::unexpected(loaded.error().error);
    }
    child->program.clear();
    // Only now is its size known. The second thread is its local pager.
    const Quotas& quotas = supervisor_.quotas;
    const bool fits = quotas.spare_bytes(child->app) != 0 && quotas.may_add_threads(child->app, 2);
    const auto started = fits ? child->run() : std::unexpected(Error::no_memory);
    if (started) {
        quotas.pace(child->app, {child->id.raw});
    } else {
        child->memory.clear();
    }
    return started;
}

idl::Deferrable<protocol::Spawn::WaitReply> SpawnCalls::wait(l4::ThreadId caller, l4::Word id) {
    Task* child = TRY(child_of(caller, id));
    if (!child->running() && !child->ending) {
        return std::unexpected(Error::invalid_argument);
    }
    if (!child->waiter.is_nil() && child->waiter != caller) {
        return std::unexpected(Error::busy);
    }
    child->waiter = caller;
    supervisor_.settle(*child);
    return idl::deferred;
}

Result<void> SpawnCalls::discard(l4::ThreadId caller, l4::Word id) {
    Task* child = TRY(child_of(caller, id));
    if (!child->waiter.is_nil() && child->waiter != caller) {
        return std::unexpected(Error::busy);
    }
    supervisor_.discard(*child);
    return {};
}

Result<Task*> SpawnCalls::child_of(l4::ThreadId caller, l4::Word id) {
    const Task* parent = supervisor_.sender(caller);
    Task* child = supervisor_.tasks.find({id});
    if (parent == nullptr || child == nullptr || child->parent != parent->id) {
        return std::unexpected(Error::no_such_task);
    }
    return child;
}

Result<Task*> SpawnCalls::unstarted_child_of(l4::ThreadId caller, l4::Word id) {
    Task* child = TRY(child_of(caller, id));
    if (child->running() || child->ending) {
        return std::unexpected(Error::invalid_argument);
    }
    return child;
}

} // namespace root
