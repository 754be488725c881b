// The Hardware interface.
#pragma once

#include <idl/dispatch.h>
#include <protocol/hardware.h>

#include "servers/root/devices/drivers.h"
#include "servers/root/supervision/supervisor.h"

namespace root {

class HardwareCalls {
public:
    explicit HardwareCalls(Supervisor& supervisor) : supervisor_(supervisor) {}

    protocol::Result<l4::Word> map_device(l4::ThreadId caller, l4::Word address, l4::Word size);
    protocol::Result<protocol::Hardware::AllocateDmaReply> allocate_dma(l4::ThreadId caller,
                                                                        l4::Word size);
    protocol::Result<l4::Word> read_pci(l4::ThreadId caller, l4::Word function, l4::Word offset,
                                        l4::Word width);
    protocol::Result<void> write_pci(l4::ThreadId caller, l4::Word function, l4::Word offset,
                                     l4::Word width, l4::Word value);
    protocol::Result<void> claim_pci(l4::ThreadId caller, l4::Word function, l4::Word unit);
    protocol::Result<l4::Word> is_pci_shared(l4::ThreadId caller, l4::Word function);
    protocol::Result<l4::Word> find_pci(l4::ThreadId caller, l4::Word from);
    protocol::Result<l4::Word> lend(l4::ThreadId caller, l4::Word driver, l4::Word address,
                                    l4::Word size, l4::Word writable);
    protocol::Result<void> recall(l4::ThreadId caller, l4::Word loan);
    protocol::Result<protocol::OpenLoan> open_loan(l4::ThreadId caller, l4::Word lender,
                                                   l4::Word loan);
    protocol::Result<void> close_loan(l4::ThreadId caller, l4::Word loan);
    protocol::Result<protocol::Hardware::RouteInterruptReply> route_interrupt(l4::ThreadId caller,
                                                                              l4::Word function);
    protocol::Result<void> attach_interrupt(l4::ThreadId caller, l4::Word line);
    idl::Deferrable<l4::Word> await_interrupt(l4::ThreadId caller, l4::Word line,
                                              l4::Word microseconds);

private:
    protocol::Result<Task*> task_of(l4::ThreadId caller);
    protocol::Result<devices::Driver*> driver_of(l4::ThreadId caller);
    protocol::Result<devices::Driver*> holder_of(l4::ThreadId caller, l4::Word function);
    protocol::Result<void> check_line(l4::ThreadId caller, l4::Word line);

    Supervisor& supervisor_;
};

} // namespace root
