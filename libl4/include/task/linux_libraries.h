// For static libraries that were compiled for Linux, such as Debian's BearSSL.
#pragma once

namespace task {

// To be called before any function of such a library; later calls do nothing. The library reads its
// stack canary at %fs:0x28, and %fs has the base 0 here, so a read-only page appears at address 0.
// The price is that reading through a null pointer no longer ends the task.
void provide_stack_canary();

} // namespace task
