// ThreadControl and SpaceControl.

#include "kernel/core/threads/thread_control.h"

#include <l4/syscalls.h>

#include "kernel/core/ipc/interrupts.h"
#include "kernel/core/ipc/ipc.h"
#include "kernel/core/threads/scheduler.h"

namespace kernel {
namespace {

using l4::Error;
using l4::ThreadId;

struct Request {
    ThreadId thread;
    ThreadId space;
    ThreadId scheduler;
    ThreadId pager;
    Word utcb_location;
};

/// A local ID would mean nothing in another space.
ThreadId as_global(ThreadId id, const Thread& caller) {
    const Thread* thread = threads::find(id, caller);
    return thread != nullptr ? thread->id : id;
}

bool is_taken(const Space& space, Word utcb_location) {
    return threads::find_local({utcb_location + l4::utcb_message_offset}, &space) != nullptr;
}

/// Changes nothing unless it succeeds.
Error configure(Thread& thread, Space& space, const Request& request) {
    const bool active = thread.utcb != nullptr;
    const bool activating = !active && !request.pager.is_nil();
    const Word old_location = thread.local_id.raw - l4::utcb_message_offset;
    const Word location = request.utcb_location == l4::keep ? old_location : request.utcb_location;
    const bool moving = active && (&space != thread.space || location != old_location);
    if (&thread == current && (moving || thread.id != request.thread)) {
        return Error::bad_thread;
    }
    if (activating && !space.has_areas()) {
        return Error::bad_space;
    }
    const bool checkable = space.has_areas() && request.utcb_location != l4::keep;
    if ((activating || moving || checkable) && !space.is_utcb_location(location)) {
        return Error::bad_utcb_area;
    }
    if ((activating || moving) && is_taken(space, location)) {
        return Error::bad_utcb_area;
    }
    l4::Utcb* utcb = activating || moving ? space.provide_utcb(location) : thread.utcb;
    if (utcb == nullptr && (activating || moving)) {
        return Error::no_memory;
    }

    if (moving || thread.id != request.thread) {
        thread.id = request.thread;
        ipc::disconnect(thread);
        thread.unfinished = Unfinished::nothing; // an Unmap must not go on in another space
        scheduler::update(thread);
    }
    thread.local_id = {location + l4::utcb_message_offset};
    if (moving) {
        *utcb = *thread.utcb;
        thread.utcb = utcb;
    } else if (activating) {
        threads::install_utcb(thread, *utcb);
    }
    threads::move_to(thread, space);
    if (!request.scheduler.is_nil()) {
        thread.scheduler = request.scheduler;
    }
    if (utcb != nullptr) {
        utcb->global_id = thread.id;
        utcb->pager = request.pager.is_nil() ? utcb->pager : request.pager;
    }
    if (activating) {
        ipc::await_start(thread);
    }
    return Error::none;
}

/// `space` is null for a new one.
Error create(Space* space, const Request& request) {
    if (request.scheduler.is_nil()) {
        return Error::bad_scheduler;
    }
    if (space != nullptr && !space->make_room(1)) {
        return Error::no_memory;
    }
    Thread* thread = threads::create(request.thread);
    if (thread == nullptr) {
        return Error::no_memory;
    }
    space = space != nullptr ? space : Space::create();
    Error error = Error::no_memory;
    if (space != nullptr) {
        threads::move_to(*thread, *space);
        error = configure(*thread, *space, request);
    }
    if (error != Error::none) {
        threads::destroy(*thread);
    }
    return error;
}

Error control(const Thread& caller, const Request& request) {
    if (!caller.space->is_privileged()) {
        return Error::no_privilege;
    }
    const Word number = request.thread.number();
    if (number < interrupt_count) {
        return interrupts::attach(request.thread,
                                  request.space.is_nil() ? request.thread : request.pager, caller);
    }
    if (!request.thread.is_global() || number < user_thread_base || number >= thread_number_limit) {
        return Error::bad_thread;
    }
    Thread* thread = thread_table[number];
    if (thread != nullptr && thread->space->is_sigma0()) {
        return Error::bad_thread;
    }
    if (request.space.is_nil()) {
        if (thread == nullptr || thread->id != request.thread || thread == &caller) {
            return Error::bad_thread;
        }
        threads::destroy(*thread);
        return Error::none;
    }
    if (request.space == request.thread) {
        return thread == nullptr ? create(nullptr, request)
                                 : configure(*thread, *thread->space, request);
    }
    const Thread* member = threads::find(request.space, caller);
    if (member == nullptr || member->space == nullptr || member->space->is_sigma0()) {
        return Error::bad_space;
    }
    return thread == nullptr ? create(member->space, request)
                             : configure(*thread, *member->space, request);
}

} // namespace

void thread_control(Thread& caller) {
    const Frame& frame = caller.frame;
    set_result(caller, control(caller, {.thread = as_global({frame.rdi}, caller),
                                        .space = {frame.r8},
                                        .scheduler = as_global({frame.rdx}, caller),
                                        .pager = as_global({frame.rsi}, caller),
                                        .utcb_location = frame.r9}));
}

void space_control(Thread& caller) {
    Frame& frame = caller.frame;
    const Thread* member = threads::find({frame.rdi}, caller);
    if (!caller.space->is_privileged()) {
        set_result(caller, Error::no_privilege);
        return;
    }
    if (member == nullptr || member->space == nullptr) {
        set_result(caller, Error::bad_space);
        return;
    }
    Space& space = *member->space;
    const Error error = space.set_areas({frame.rdx}, {frame.r8});
    set_result(caller, error);
    frame.rdx = space.control;
    if (error == Error::none) {
        threads::set_space_control(space, frame.rsi);
    }
}

} // namespace kernel
