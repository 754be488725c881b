// What Debian's builds of BearSSL and Argon2 expect of Linux.
#pragma once

namespace luks {

// To be called before any function of either library.
void provide_stack_canary();

} // namespace luks
