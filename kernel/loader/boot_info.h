#pragma once

#include <l4/bootinfo.h>

#include "kernel/loader/machine.h"

namespace loader {

/// The first modules are the kernel, sigma0 and the root task.
inline constexpr unsigned first_raw_module = 3;

/// Writes the BootInfo, then a copy of the Multiboot information. Returns their pages.
Range write_boot_info(const Machine& machine, const l4::BootExecutable& sigma0,
                      const l4::BootExecutable& root_task);

} // namespace loader
