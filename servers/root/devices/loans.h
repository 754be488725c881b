// Pages that a task lends to a driver's devices, as idl/hardware.idl describes.
//
// A device's way to a page is no mapping of the kernel's, so unmapping doesn't close it. Therefore
// the lender itself asks the root task, and only for memory that it owns: nobody else can then take
// the pages back, and the root task recalls the loan before it frees them.
#pragma once

#include <protocol/errors.h>
#include <protocol/hardware.h>
#include <task/id.h>

#include "servers/root/memory/address_space.h"

namespace root::loans {

struct Lender {
    task::Id task;
    task::Id account; // whose limit it counts against
    const AddressSpace* memory;
};

[[nodiscard]] protocol::Result<l4::Word> lend(const Lender& lender, task::Id driver,
                                              task::Range pages, bool writable);
[[nodiscard]] protocol::Result<void> recall(task::Id lender, l4::Word number);

// Recalls each loan that has any of those pages.
void recall_within(const AddressSpace& memory, task::Range pages);

[[nodiscard]] protocol::Result<protocol::OpenLoan> open(task::Id driver, task::Id lender,
                                                        l4::Word number);
[[nodiscard]] protocol::Result<void> close(task::Id driver, l4::Word number);
void close_all(task::Id driver);

[[nodiscard]] bool was_for_a_dead_driver(l4::Word device_address);

} // namespace root::loans
