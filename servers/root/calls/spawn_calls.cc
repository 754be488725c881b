#include "servers/root/calls/spawn_calls.h"

#include <algorithm>

#include "libfs/common/result.h"
#include "servers/root/family/bell.h"

namespace root {

using protocol::Error;
using protocol::Result;

Result<l4::Word> SpawnCalls::create(l4::ThreadId caller, std::string_view name,
                                    std::string_view app) {
    // A server that waited for a child would take a death notice for the answer.
    const Task* parent = supervisor_.sender(caller);
    if (parent == nullptr || (parent->role != Role::app && parent->role != Role::child)) {
        return std::unexpected(Error::access_denied);
    }
    const Task* model = parent; // whose app the child is to be
    if (!app.empty()) {
        if (!supervisor_.is_operator(*parent)) {
            return std::unexpected(Error::not_permitted);
        }
        model = nullptr;
        supervisor_.tasks.for_each([&](const Task& task) {
            model = task.role == Role::app && task.name == app ? &task : model;
        });
    }
    if (model == nullptr) {
        return std::unexpected(Error::no_such_task);
    }
    const bool may =
        !supervisor_.congested(model->app) && supervisor_.quotas.may_add_task(model->app);
    Task* child = !may ? nullptr : supervisor_.tasks.create(Role::child, name);
    if (child == nullptr) {
        return std::unexpected(Error::busy);
    }
    child->parent = parent->id;
    child->group = parent->group;
    child->app = model->app;
    child->principal = model->principal;
    child->is_deputy = app.empty() && supervisor_.is_operator(*parent); // if it becomes a copy
    return child->id.raw;
}

Result<void> SpawnCalls::load(l4::ThreadId caller, l4::Word id, std::span<const std::byte> piece) {
    Task* child = TRY(unstarted_child_of(caller, id));
    if (!child->built_in.empty()) {
        return std::unexpected(Error::invalid_argument);
    }
    child->is_deputy = false;
    if (piece.size() > supervisor_.quotas.spare_bytes(child->app)) {
        return std::unexpected(Error::no_memory);
    }
    return child->program.append({reinterpret_cast<const char*>(piece.data()), piece.size()});
}

Result<void> SpawnCalls::load_built_in(l4::ThreadId caller, l4::Word id, l4::Word which) {
    Task* child = TRY(unstarted_child_of(caller, id));
    if (which > protocol::built_in_shell || child->program.size() != 0) {
        return std::unexpected(Error::invalid_argument);
    }
    const bool is_copy = which == protocol::built_in_self;
    child->built_in = is_copy ? supervisor_.tasks.find(child->parent)->built_in : supervisor_.shell;
    child->is_deputy = child->is_deputy && is_copy;
    return child->built_in.empty() ? std::unexpected(Error::not_found) : Result<void>();
}

Result<void> SpawnCalls::bequeath(l4::ThreadId caller, l4::Word id, std::int64_t group,
                                  l4::Word caught, l4::Word ignored,
                                  std::span<const std::byte> legacy) {
    Task* child = TRY(unstarted_child_of(caller, id));
    bool may_join = group == 0 || group == -1 || group == child->group;
    supervisor_.tasks.for_each([&](const Task& task) {
        may_join = may_join || (task.parent == child->parent && task.group == group);
    });
    if (!may_join) {
        return std::unexpected(Error::not_permitted);
    }
    if (legacy.size() + l4::page_size > supervisor_.quotas.spare_bytes(child->app)) {
        return std::unexpected(Error::no_memory);
    }
    const task::Range place{task::family::legacy_address, legacy.size()};
    TRY(child->memory.allocate(task::layout::startup, l4::rights::read_write));
    TRY(child->memory.allocate({place.start, task::round_up(place.size, l4::page_size)},
                               l4::rights::read));
    child->memory.write(place.start, {reinterpret_cast<const char*>(legacy.data()), place.size});
    *mailbox_of(*child) = {.legacy = place, .caught = caught, .ignored = ignored};
    if (group != -1) {
        child->group = group == 0 ? task::family::process_of(child->id) : int(group);
    }
    return {};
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
    child->principal = files.may_connect != 0 ? child->principal : 0;
    if (const TaskRecord* app = supervisor_.record_of(child->principal);
        app != nullptr && !app->on.empty()) {
        Servers& servers = supervisor_.servers;
        const auto location = servers.location(servers.all()[app->on.front().server]);
        launch.startup.dependency_count = app->on.size();
        launch.startup.losses = location.losses;
        launch.startup.crashes = location.crashes;
    }
    const ProgramFile built_in{child->built_in};
    const ProgramFile& program = child->built_in.empty() ? child->program : built_in;
    if (const auto loaded = child->load(program, launch); !loaded) {
        return std::unexpected(loaded.error().error);
    }
    child->program.keep_only(child->symbols.extent());
    mailbox_of(*child)->parent = task::family::process_of(child->parent);
    mailbox_of(*child)->group = child->group;
    // Only now is its size known. The second thread is its local pager.
    const Quotas& quotas = supervisor_.quotas;
    const bool fits = quotas.spare_bytes(child->app) != 0 && quotas.may_add_threads(child->app, 2);
    const auto started = fits ? child->run() : std::unexpected(Error::no_memory);
    if (started) {
        quotas.pace(child->app, {child->id.raw});
    } else {
        child->memory.clear();
        child->program.clear();
    }
    return started;
}

Result<void> SpawnCalls::discard(l4::ThreadId caller, l4::Word id) {
    supervisor_.discard(*TRY(child_of(caller, id)));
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
