// Some builds of Pistachio have faults that would corrupt data without a sign.
#pragma once

namespace root {

// Provokes each of them. Describes the first that shows, or gives null.
[[nodiscard]] const char* find_kernel_fault();

} // namespace root
