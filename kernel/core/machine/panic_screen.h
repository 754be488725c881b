#pragma once

#include <pc/boot_record.h>

namespace kernel {

/// On a PC, makes a panic show on the screen and stay there.
void prepare_panic_screen(const pc::BootRecord& record);

} // namespace kernel
