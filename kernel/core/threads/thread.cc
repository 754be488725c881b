#include "kernel/core/threads/thread.h"

#include <l4/kernel_memory.h>

#include "kernel/core/ipc/ipc.h"
#include "kernel/core/machine/cpu.h"
#include "kernel/core/machine/fpu.h"
#include "kernel/core/threads/accounts.h"
#include "kernel/core/threads/scheduler.h"

namespace kernel {

Thread* current;
ShortPointer<Thread> thread_table[thread_number_limit];
constinit List<Thread, AllLinks> all_threads;

namespace threads {
namespace {

// A root task that never opens a port expects them all to be open.
bool ports_are_controlled;

void update_port_access(Thread& thread) {
    const bool allowed = !ports_are_controlled || thread.space->is_privileged();
    Word& flags = thread.frame.rflags;
    flags =
        allowed ? flags | x86::port_privilege : (flags & ~x86::port_privilege) | x86::initial_flags;
}

void follow_space(Thread& thread) {
    update_port_access(thread);
    thread.has_account =
        !thread.space->is_privileged() && (thread.space->control & l4::space_control_reserve) == 0;
    thread.is_former_payer = thread.is_former_payer && thread.has_account;
}

void follow_all_spaces() {
    for (Thread* thread = all_threads.first(); thread != nullptr;
         thread = all_threads.after(*thread)) {
        if (thread->space != nullptr) {
            follow_space(*thread);
        }
    }
}

} // namespace

Thread* find_local(l4::ThreadId id, const Space* space) {
    // The UTCB is the user's to overwrite, so its global ID is only a hint.
    const l4::Utcb* utcb =
        space == nullptr ? nullptr : space->find_utcb(id.raw - l4::utcb_message_offset);
    Thread* thread = utcb == nullptr ? nullptr : find(utcb->global_id);
    return thread != nullptr && thread->utcb == utcb ? thread : nullptr;
}

Thread* create(l4::ThreadId id) {
    auto* thread = pool::create<Thread>();
    if (thread != nullptr) {
        thread->id = id;
        thread_table[id.number()] = thread;
        all_threads.push_back(*thread);
    }
    return thread;
}

void destroy(Thread& thread) {
    thread_table[thread.id.number()] = nullptr;
    all_threads.remove(thread);
    ipc::disconnect(thread);
    scheduler::withdraw(thread);
    fpu::forget(thread);
    accounts::forget(thread);
    if (thread.space != nullptr) {
        thread.space->remove_thread();
    }
    pool::release(&thread);
}

void move_to(Thread& thread, Space& space) {
    space.add_thread();
    if (thread.space != nullptr) {
        thread.space->remove_thread();
    }
    thread.space = &space;
    thread.page_table = space.page_table();
    follow_space(thread);
}

void install_utcb(Thread& thread, l4::Utcb& utcb) {
    utcb = {.global_id = thread.id, .word_size_mask = ~Word{0}};
    thread.utcb = &utcb;
}

bool may_reach(const Thread& sender, const Thread& receiver) {
    return receiver.space == nullptr || !receiver.space->is_sigma0() || !ports_are_controlled ||
           sender.space == nullptr || sender.space->is_privileged();
}

void undo_virtual_8086(Thread& thread) {
    if ((thread.frame.rflags & x86::virtual_8086) != 0) [[unlikely]] {
        thread.frame.cs = USER_CODE;
        thread.frame.ss = USER_DATA;
        thread.frame.rflags = x86::initial_flags;
        update_port_access(thread);
        cpu::load_user_segments();
    }
}

void control_ports() {
    if (!ports_are_controlled) {
        ports_are_controlled = true;
        follow_all_spaces();
    }
}

void set_space_control(Space& space, Word control) {
    if (space.control == control) {
        return;
    }
    space.control = control;
    follow_all_spaces();
}

} // namespace threads
} // namespace kernel
