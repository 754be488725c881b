#include "servers/root/calls/hardware_calls.h"

#include <task/memory.h>

#include <algorithm>
#include <bit>

#include "libfs/common/result.h"
#include "servers/root/machine/interrupts.h"
#include "servers/root/machine/pci.h"
#include "servers/root/memory/physical_memory.h"

namespace root {

using protocol::Error;
using protocol::Result;

Result<l4::Word> HardwareCalls::map_device(l4::ThreadId caller, l4::Word address, l4::Word size) {
    Task* driver = TRY(driver_of(caller));
    if (size == 0 || size > 256 * task::layout::mib || (address | size) % l4::page_size != 0) {
        return std::unexpected(Error::invalid_argument);
    }
    if (!physical::claim_device({address, size})) {
        return std::unexpected(Error::access_denied);
    }
    return driver->memory.attach({address, size}).start;
}

Result<protocol::Hardware::AllocateDmaReply> HardwareCalls::allocate_dma(l4::ThreadId caller,
                                                                         l4::Word size) {
    Task* driver = TRY(driver_of(caller));
    if (size == 0 || size > task::max_fpage_size) {
        return std::unexpected(Error::invalid_argument);
    }
    const auto block =
        physical::allocate(std::max(unsigned(std::bit_width(size - 1)), unsigned{l4::page_bits}));
    if (block && block->size() < size) {
        physical::release(*block);
    }
    if (!block || block->size() < size) {
        return std::unexpected(Error::no_memory);
    }
    driver->dma.push_back(*block);
    std::ranges::fill(physical::bytes(*block), 0);
    return {{driver->memory.attach({block->base(), block->size()}).start, block->base()}};
}

Result<l4::Word> HardwareCalls::read_pci(l4::ThreadId caller, l4::Word function, l4::Word offset,
                                         l4::Word width) {
    TRY(driver_of(caller));
    return pci::read(function, offset, width);
}

Result<void> HardwareCalls::write_pci(l4::ThreadId caller, l4::Word function, l4::Word offset,
                                      l4::Word width, l4::Word value) {
    TRY(driver_of(caller));
    return pci::write(function, offset, width, value);
}

Result<void> HardwareCalls::claim_pci(l4::ThreadId caller, l4::Word function, l4::Word unit) {
    const Task* driver = TRY(driver_of(caller));
    return pci::claim(driver->id, function, unit);
}

Result<void> HardwareCalls::attach_interrupt(l4::ThreadId caller, l4::Word line) {
    TRY(driver_of(caller));
    return interrupts::attach(line, caller);
}

idl::Deferrable<l4::Word> HardwareCalls::await_interrupt(l4::ThreadId caller, l4::Word line,
                                                         l4::Word microseconds) {
    TRY(driver_of(caller));
    TRY(interrupts::await(line, caller, microseconds));
    return idl::deferred;
}

Result<Task*> HardwareCalls::driver_of(l4::ThreadId caller) {
    Task* task = supervisor_.sender(caller);
    if (task == nullptr || !task->is_driver()) {
        return std::unexpected(Error::access_denied);
    }
    return task;
}

} // namespace root
