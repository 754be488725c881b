#include "kernel/core/ipc/interrupts.h"

#include "kernel/core/ipc/ipc.h"
#include "kernel/core/machine/pic.h"
#include "kernel/core/threads/scheduler.h"

namespace kernel::interrupts {

l4::Error attach(l4::ThreadId line, l4::ThreadId handler, const Thread& caller) {
    const Word number = line.number();
    if (line != l4::ThreadId::interrupt(number) || number == pic::timer_line ||
        number == pic::cascade_line) {
        return l4::Error::bad_thread;
    }
    Thread* source = threads::find(line);
    if (handler == line) {
        if (source != nullptr) {
            pic::set_masked(number, true);
            threads::destroy(*source);
        }
        return l4::Error::none;
    }
    const Thread* receiver = threads::find(handler, caller);
    if (receiver == nullptr || receiver->is_interrupt()) {
        return l4::Error::bad_thread;
    }
    source = source != nullptr ? source : threads::create(line);
    if (source == nullptr) {
        return l4::Error::no_memory;
    }
    source->priority = scheduler::highest_priority;
    source->scheduler = caller.id;
    source->interrupt_handler = receiver->id;
    ipc::await_acknowledgement(*source);
    pic::set_masked(number, false);
    return l4::Error::none;
}

void handle(unsigned line) {
    if (pic::is_spurious(line)) {
        if (line >= 8) {
            pic::end_interrupt(pic::cascade_line);
        }
        return;
    }
    if (line == pic::timer_line) {
        pic::end_interrupt(line);
        scheduler::handle_timer();
        return;
    }
    pic::set_masked(line, true);
    pic::end_interrupt(line);
    if (Thread* source = thread_table[line]; source != nullptr) {
        ipc::report_interrupt(*source);
    }
}

} // namespace kernel::interrupts
