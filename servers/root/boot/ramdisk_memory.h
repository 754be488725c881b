// Finds the RAM of each ramdisk. A host that runs the machine has put it at a fixed address. From
// GRUB it comes as a boot module, which leaves out the zeros at its end, or all of a blank one.
#pragma once

#include <l4/bootinfo.h>

#include <vector>

#include "servers/root/loading/manifest.h"

namespace root {

// Leaves each record's memory placed, claimed and filled, or ends the run. Must precede the first
// allocation.
void provide_memory(std::vector<TaskRecord>& records, const l4::BootInfo& info);

} // namespace root
