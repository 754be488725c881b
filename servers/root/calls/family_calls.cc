#include "servers/root/calls/family_calls.h"

#include "libfs/common/result.h"
#include "servers/root/family/bell.h"

namespace root {

using protocol::Error;
using protocol::Result;

namespace {

bool is_meant(const Task& task, std::int64_t whom, const Task& caller) {
    if (whom > 0) {
        return task::family::process_of(task.id) == whom;
    }
    return whom == -1 ? &task != &caller : -task.group == (whom == 0 ? -caller.group : whom);
}

} // namespace

idl::Deferrable<void> FamilyCalls::await_bell(l4::ThreadId caller, l4::Word seen) {
    Task* task = TRY(member(caller));
    if (mailbox_of(*task)->bell != seen) {
        return Result<void>();
    }
    task->sleepers |= l4::Word{1} << task::thread_index(caller.raw);
    return idl::deferred;
}

Result<void> FamilyCalls::ring_bell(l4::ThreadId caller, l4::Word id) {
    if (TRY(member(caller))->app != task::Id{}) {
        return std::unexpected(Error::access_denied);
    }
    if (Task* task = supervisor_.tasks.find({id})) {
        ring(*task);
    }
    return {};
}

Result<protocol::EndedChild> FamilyCalls::reap(l4::ThreadId caller, std::int64_t whom) {
    const Task* parent = TRY(member(caller));
    bool any_runs = false;
    Error refusal = Error::no_such_task;
    Task* ended = nullptr;
    supervisor_.tasks.for_each([&](Task& task) {
        if (task.parent == parent->id && is_meant(task, whom, *parent)) {
            refusal = Error::invalid_argument;
            any_runs = any_runs || task.running();
            ended = ended == nullptr && task.ending ? &task : ended;
        }
    });
    if (ended == nullptr) {
        return any_runs ? Result<protocol::EndedChild>() : std::unexpected(refusal);
    }
    const task::Ending how = *ended->ending;
    const protocol::EndedChild reaped{l4::Word(task::family::process_of(ended->id)),
                                      how.crashed ? 1U : 0U, l4::Word(how.status),
                                      l4::Word(how.signal)};
    supervisor_.forget(*ended);
    return reaped;
}

Result<bool> FamilyCalls::send_signal(l4::ThreadId caller, std::int64_t whom, l4::Word number) {
    const Task* sender = TRY(member(caller));
    if (number >= task::family::signal_count) {
        return std::unexpected(Error::invalid_argument);
    }
    if (number == SIGSTOP) {
        return std::unexpected(Error::not_supported);
    }
    const bool means_caller = is_meant(*sender, whom, *sender);
    Result<bool> result = means_caller ? Result<bool>(true) : std::unexpected(Error::no_such_task);
    supervisor_.tasks.for_each([&](Task& task) {
        if (!is_meant(task, whom, *sender)) {
            return;
        }
        if (descends(task, *sender)) {
            result = means_caller;
            supervisor_.signal(task, int(number), sender->id);
        } else if (!result && task.running() && whom != -1) {
            result = std::unexpected(Error::not_permitted);
        }
    });
    return result;
}

idl::Deferrable<void> FamilyCalls::die_of(l4::ThreadId caller, l4::Word number) {
    Task* task = TRY(member(caller));
    if (number == 0 || number >= task::family::signal_count) {
        return std::unexpected(Error::invalid_argument);
    }
    supervisor_.die_of(*task, int(number));
    return idl::deferred;
}

Result<Task*> FamilyCalls::member(l4::ThreadId caller) {
    Task* task = supervisor_.sender(caller);
    return task != nullptr ? Result<Task*>(task) : std::unexpected(Error::access_denied);
}

bool FamilyCalls::descends(const Task& task, const Task& ancestor) const {
    const Task* above = supervisor_.tasks.find(task.parent);
    while (above != nullptr && above != &ancestor) {
        above = supervisor_.tasks.find(above->parent);
    }
    return above != nullptr;
}

} // namespace root
