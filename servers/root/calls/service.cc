#include "servers/root/calls/service.h"

#include <idl/serve.h>
#include <idl/turns.h>
#include <l4/kernel_memory.h>
#include <l4/protocols.h>
#include <protocol/director.h>
#include <protocol/memory.h>
#include <protocol/task.h>
#include <task/heap.h>

#include <array>

#include "libfs/common/result.h"
#include "servers/root/calls/family_calls.h"
#include "servers/root/calls/hardware_calls.h"
#include "servers/root/calls/lifecycle_calls.h"
#include "servers/root/calls/media_calls.h"
#include "servers/root/calls/shared_open_calls.h"
#include "servers/root/calls/spawn_calls.h"
#include "servers/root/calls/stack_calls.h"
#include "servers/root/machine/interrupts.h"
#include "servers/root/memory/faults.h"
#include "servers/root/memory/physical_memory.h"
#include "servers/root/tasks/own_thread.h"

namespace root {
namespace {

using protocol::Error;
using protocol::Result;

class Service : public SpawnCalls,
                public StackCalls,
                public HardwareCalls,
                public LifecycleCalls,
                public MediaCalls,
                public FamilyCalls,
                public SharedOpenCalls {
public:
    idl::Turns turns;

    explicit Service(Supervisor& supervisor)
        : SpawnCalls(supervisor), StackCalls(supervisor), HardwareCalls(supervisor),
          LifecycleCalls(supervisor), MediaCalls(supervisor), FamilyCalls(supervisor),
          SharedOpenCalls(supervisor), supervisor_(supervisor) {}

    Result<void> allocate(l4::ThreadId caller, l4::Word address, l4::Word size) {
        Task* task = TRY(task_of(caller));
        const task::Range pages = TRY(own_pages(*task, address, size));
        if (task->app != task::Id{} && size > supervisor_.quotas.spare_bytes(task->app)) {
            return std::unexpected(Error::no_memory);
        }
        return task->memory.allocate(pages, l4::rights::read_write);
    }

    Result<protocol::MemoryUsage> usage(l4::ThreadId caller, l4::Word account) {
        task::Id app = TRY(task_of(caller))->app;
        supervisor_.tasks.for_each([&](const Task& task) {
            app = task::slot_of(task.id.raw) == account ? task.app : app;
        });
        return protocol::MemoryUsage{.free = physical::free_bytes(),
                                     .room = supervisor_.quotas.spare_bytes(app),
                                     .root_heap = task::heap_bytes_in_use()};
    }

    Result<l4::Word> kernel_usage(l4::ThreadId caller) {
        TRY(task_of(caller));
        const auto memory = l4::kernel_memory();
        return memory ? Result<l4::Word>(memory->unprivileged)
                      : std::unexpected(Error::not_supported);
    }

    Result<void> release(l4::ThreadId caller, l4::Word address, l4::Word size) {
        Task* task = TRY(task_of(caller));
        task->memory.release(TRY(own_pages(*task, address, size)));
        return {};
    }

    idl::Deferrable<void> exit(l4::ThreadId caller, l4::Word status) {
        supervisor_.exit(*TRY(task_of(caller)), status);
        return idl::deferred;
    }

    Result<void> abort(l4::ThreadId caller, l4::Word ip) {
        Task* task = TRY(task_of(caller));
        if (!task->crash) {
            task->crash = {"abort", ip, SIGABRT};
        }
        return {};
    }

    Result<l4::Word> start_thread(l4::ThreadId caller, l4::Word ip, l4::Word sp) {
        Task* task = TRY(task_of(caller));
        if (!supervisor_.quotas.may_add_threads(task->app, 1)) {
            return std::unexpected(Error::no_memory);
        }
        const l4::ThreadId thread = TRY(task->start_thread(ip, sp));
        supervisor_.quotas.pace(task->app, thread);
        return thread.raw;
    }

    Result<void> end_thread(l4::ThreadId caller, l4::Word thread) {
        Task* task = TRY(task_of(caller));
        if (thread == caller.raw) {
            return std::unexpected(Error::invalid_argument);
        }
        return task->end_thread({thread});
    }

    idl::Deferrable<protocol::Direction::NextOrderReply> next_order(l4::ThreadId caller) {
        TRY(require(OwnThread::director, caller));
        supervisor_.director_waits();
        return idl::deferred;
    }

    Result<void> connected(l4::ThreadId caller, l4::Word error,
                           const protocol::FileId& connection) {
        TRY(require(OwnThread::director, caller));
        supervisor_.connected(outcome_of(error), connection);
        return {};
    }

    Result<void> stopped(l4::ThreadId caller, l4::Word error) {
        TRY(require(OwnThread::director, caller));
        supervisor_.stopped(outcome_of(error));
        return {};
    }

    Result<void> second_passed(l4::ThreadId caller) {
        TRY(require(OwnThread::watchdog, caller));
        supervisor_.second_passed();
        return {};
    }

    idl::Deferrable<protocol::Direction::NextNoticeReply> next_notice(l4::ThreadId caller,
                                                                      l4::Word delivered) {
        TRY(require(OwnThread::courier, caller));
        supervisor_.courier_waits(delivered != 0);
        return idl::deferred;
    }

    void unhandled(l4::ThreadId caller, l4::Tag tag) {
        if (interrupts::handle(caller)) {
            supervisor_.hear_device_news();
            return;
        }
        Task* task = supervisor_.sender(caller);
        if (task != nullptr && is_page_fault(tag)) {
            handle_page_fault(supervisor_, *task, caller);
        } else if (task != nullptr && l4::exception::matches(tag)) {
            handle_exception(supervisor_, *task);
        } else if (caller.is_local()) {
            give_up(Status::crash,
                    Line{"a thread of the root task faulted at %#lx", l4::utcb().mr[1]});
        }
    }

    l4::Time receive_timeout() {
        const auto interrupt_wait = interrupts::expire();
        const l4::Time wait = supervisor_.tick(); // never, or as short as a clock tick
        return interrupt_wait && wait.raw == l4::Time::never().raw
                   ? l4::Time::period(*interrupt_wait)
                   : wait;
    }

    void timed_out() { supervisor_.proceed(); }

private:
    Result<Task*> task_of(l4::ThreadId caller) {
        Task* task = supervisor_.sender(caller);
        if (task == nullptr) {
            return std::unexpected(Error::access_denied);
        }
        return task;
    }

    static Result<task::Range> own_pages(const Task& task, l4::Word address, l4::Word size) {
        const task::Range pages{address, size};
        if (size == 0 || (address | size) % l4::page_size != 0 ||
            !(task.heap.contains(pages) || task::layout::arena.contains(pages))) {
            return std::unexpected(Error::invalid_argument);
        }
        return pages;
    }

    static Result<void> outcome_of(l4::Word error) {
        return error == 0 ? Result<void>() : std::unexpected(static_cast<Error>(error));
    }

    static Result<void> require(OwnThread thread, l4::ThreadId caller) {
        if (l4::global_id_of(caller) != id_of(thread)) {
            return std::unexpected(Error::access_denied);
        }
        return {};
    }

    Supervisor& supervisor_;
};

template <typename... Interfaces>
[[noreturn]] void serve_with_buffers(Service& service) {
    static std::array<std::byte, idl::buffer_bytes<Interfaces...>> buffers;
    idl::serve<Interfaces...>(service, {.buffers = buffers});
}

} // namespace

void serve(Supervisor& supervisor) {
    Service service{supervisor};
    serve_with_buffers<protocol::SharedOpen, protocol::Family, protocol::Memory, protocol::Task,
                       protocol::Spawn, protocol::Stack, protocol::Hardware, protocol::Lifecycle,
                       protocol::Media, protocol::Direction>(service);
}

} // namespace root
