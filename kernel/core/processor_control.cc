// ProcessorControl. It has no frequency to choose, and carries the requests about ports and
// interrupt routes instead.

#include <l4/port_ranges.h>

#include "kernel/core/machine/io_apic.h"
#include "kernel/core/machine/lines.h"
#include "kernel/core/threads/thread_control.h"

namespace kernel {
namespace {

using l4::Error;

Error open_ports(const Thread& caller) {
    const Frame& frame = caller.frame;
    const Thread* member = threads::find({frame.rsi}, caller);
    if (member == nullptr || member->space == nullptr) {
        return Error::bad_space;
    }
    if (frame.rdx > x86::port_count || frame.r8 > x86::port_count - frame.rdx) {
        return Error::bad_parameter;
    }
    if (!member->space->open_ports({frame.rdx, frame.rdx + frame.r8})) {
        return Error::no_memory;
    }
    threads::control_ports();
    return Error::none;
}

Error tell_route(Frame& frame) {
    const auto route = lines::route_of(frame.rsi);
    frame.rdx = route ? __builtin_bit_cast(Word, *route) : 0;
    return route ? Error::none : Error::bad_parameter;
}

Error control(Thread& caller) {
    if (!caller.space->is_privileged()) {
        return Error::no_privilege;
    }
    switch (caller.frame.rdi) {
    case l4::open_ports_request:
        return open_ports(caller);
    case l4::interrupt_route_request:
        return tell_route(caller.frame);
    case l4::remap_interrupts_request:
        io_apic::use_remappable_format();
        return Error::none;
    default:
        return Error::bad_parameter;
    }
}

} // namespace

void processor_control(Thread& caller) {
    set_result(caller, control(caller));
}

} // namespace kernel
