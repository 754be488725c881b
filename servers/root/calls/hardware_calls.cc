#include "servers/root/calls/hardware_calls.h"

#include <task/memory.h>

#include "libfs/common/result.h"
#include "servers/root/devices/loans.h"
#include "servers/root/machine/interrupts.h"
#include "servers/root/machine/pci.h"
#include "servers/root/machine/pci_interrupts.h"

namespace root {

using protocol::Error;
using protocol::Result;

namespace {

Result<void> check_register(l4::Word function, l4::Word offset = 0, l4::Word width = 1) {
    if (function > 0xFFFF || offset > 0xFF || (width != 1 && width != 2 && width != 4) ||
        offset % width != 0) {
        return std::unexpected(Error::invalid_argument);
    }
    return {};
}

} // namespace

Result<l4::Word> HardwareCalls::map_device(l4::ThreadId caller, l4::Word address, l4::Word size) {
    devices::Driver* driver = TRY(driver_of(caller));
    if (size == 0 || size > 256 * task::layout::mib || (address | size) % l4::page_size != 0) {
        return std::unexpected(Error::invalid_argument);
    }
    return driver->map({address, size});
}

Result<protocol::Hardware::AllocateDmaReply> HardwareCalls::allocate_dma(l4::ThreadId caller,
                                                                         l4::Word size) {
    devices::Driver* driver = TRY(driver_of(caller));
    if (size == 0 || size > task::max_fpage_size) {
        return std::unexpected(Error::invalid_argument);
    }
    const auto [address, physical] = TRY(driver->allocate_dma(size));
    return {{address, physical}};
}

Result<l4::Word> HardwareCalls::read_pci(l4::ThreadId caller, l4::Word function, l4::Word offset,
                                         l4::Word width) {
    devices::Driver* driver = TRY(driver_of(caller));
    TRY(check_register(function, offset, width));
    return driver->read(pci::Address(function), unsigned(offset), unsigned(width));
}

Result<void> HardwareCalls::write_pci(l4::ThreadId caller, l4::Word function, l4::Word offset,
                                      l4::Word width, l4::Word value) {
    devices::Driver* driver = TRY(driver_of(caller));
    TRY(check_register(function, offset, width));
    return driver->write(pci::Address(function), unsigned(offset), unsigned(width),
                         std::uint32_t(value));
}

Result<void> HardwareCalls::claim_pci(l4::ThreadId caller, l4::Word function, l4::Word unit) {
    devices::Driver* driver = TRY(driver_of(caller));
    TRY(check_register(function));
    return driver->claim(pci::Address(function), unit);
}

Result<l4::Word> HardwareCalls::is_pci_shared(l4::ThreadId caller, l4::Word function) {
    return TRY(holder_of(caller, function))->other_holder(pci::Address(function)) != nullptr ? 1
                                                                                             : 0;
}

Result<l4::Word> HardwareCalls::find_pci(l4::ThreadId caller, l4::Word from) {
    TRY(driver_of(caller));
    for (const pci::Function& function : pci::bus().functions()) {
        if (function.address >= from && function.is_endpoint) {
            return function.address;
        }
    }
    return std::unexpected(Error::not_found);
}

Result<l4::Word> HardwareCalls::lend(l4::ThreadId caller, l4::Word driver, l4::Word address,
                                     l4::Word size, l4::Word writable) {
    const Task* task = TRY(task_of(caller));
    const task::Id account = task->app == task::Id{} ? task->id : task->app;
    return loans::lend({task->id, account, &task->memory}, {driver}, {address, size},
                       writable != 0);
}

Result<void> HardwareCalls::recall(l4::ThreadId caller, l4::Word loan) {
    return loans::recall(TRY(task_of(caller))->id, loan);
}

Result<protocol::OpenLoan> HardwareCalls::open_loan(l4::ThreadId caller, l4::Word lender,
                                                    l4::Word loan) {
    return loans::open(TRY(driver_of(caller))->id, {lender}, loan);
}

Result<void> HardwareCalls::close_loan(l4::ThreadId caller, l4::Word loan) {
    return loans::close(TRY(driver_of(caller))->id, loan);
}

Result<protocol::Hardware::RouteInterruptReply> HardwareCalls::route_interrupt(l4::ThreadId caller,
                                                                               l4::Word function) {
    const devices::Driver* driver = TRY(holder_of(caller, function));
    const auto [kind, line] = pci_interrupts::route(driver->id, function);
    return {{l4::Word(kind), line}};
}

Result<void> HardwareCalls::attach_interrupt(l4::ThreadId caller, l4::Word line) {
    TRY(check_line(caller, line));
    return interrupts::attach(line, caller);
}

idl::Deferrable<l4::Word> HardwareCalls::await_interrupt(l4::ThreadId caller, l4::Word line,
                                                         l4::Word microseconds) {
    TRY(check_line(caller, line));
    TRY(interrupts::await(line, caller, microseconds));
    return idl::deferred;
}

Result<Task*> HardwareCalls::task_of(l4::ThreadId caller) {
    Task* task = supervisor_.sender(caller);
    if (task == nullptr) {
        return std::unexpected(Error::access_denied);
    }
    return task;
}

Result<devices::Driver*> HardwareCalls::driver_of(l4::ThreadId caller) {
    devices::Driver* driver = devices::find(TRY(task_of(caller))->id);
    if (driver == nullptr) {
        return std::unexpected(Error::access_denied);
    }
    return driver;
}

Result<devices::Driver*> HardwareCalls::holder_of(l4::ThreadId caller, l4::Word function) {
    devices::Driver* driver = TRY(driver_of(caller));
    if (!check_register(function) || !driver->has_claimed(pci::Address(function))) {
        return std::unexpected(Error::access_denied);
    }
    return driver;
}

Result<void> HardwareCalls::check_line(l4::ThreadId caller, l4::Word line) {
    const devices::Driver* driver = TRY(driver_of(caller));
    if (!driver->may_listen(line) && !pci_interrupts::is_routed_to(driver->id, line)) {
        return std::unexpected(Error::access_denied);
    }
    return {};
}

} // namespace root
