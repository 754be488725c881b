// The kernel's side of the kernel interface page.
#pragma once

#include <l4/kip.h>

#include "kernel/core/machine/x86.h"

namespace kernel {

inline constexpr Word interrupt_count = 48;
inline constexpr Word user_thread_base = interrupt_count; // the kernel has no threads of its own
inline constexpr Word thread_number_limit = Word{1} << THREAD_NUMBER_BITS;

const l4::Kip& interface_page();

/// Adds what only the running kernel knows.
void complete_interface_page(Word processor_khz);

} // namespace kernel
