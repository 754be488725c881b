#pragma once

namespace kernel {

/// On a PC, makes a panic show on the screen and stay there. Needs the boot page tables.
void prepare_panic_screen();

} // namespace kernel
