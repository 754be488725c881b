#include "kernel/core/ipc/interrupts.h"

#include "kernel/core/ipc/ipc.h"
#include "kernel/core/machine/apic.h"
#include "kernel/core/machine/lines.h"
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
            lines::close(number);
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
    lines::open(number);
    return l4::Error::none;
}

void handle(unsigned vector) {
    const unsigned line = vector - lines::first_vector;
    if (vector == apic::timer_vector) {
        apic::end_interrupt();
        scheduler::handle_timer();
    } else if (line < interrupt_count) {
        if (Thread* source = thread_table[line]; lines::accept(line) && source != nullptr) {
            ipc::report_interrupt(*source);
        }
    } else if (vector != apic::spurious_vector) { // from a device that the firmware has set up
        apic::end_interrupt();
    }
}

} // namespace kernel::interrupts
