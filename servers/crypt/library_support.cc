// What Argon2 needs of the guest.
#include <task/memory.h>

#include <cstdlib>

#include "servers/crypt/hashing.h"

namespace luks {

// Not from malloc, which would keep it.
Bytes take_working_memory(std::size_t size) {
    return task::allocate(size).value_or(Bytes{});
}

void release_working_memory(Bytes memory) {
    task::release(memory);
}

} // namespace luks

extern "C" {

// For Argon2's threads and its text encoding, which are linked in but never asked for.
[[noreturn]] void unused_by_crypt() {
    std::abort();
}
[[noreturn, gnu::alias("unused_by_crypt")]] void argon2_thread_create();
[[noreturn, gnu::alias("unused_by_crypt")]] void argon2_thread_join();
[[noreturn, gnu::alias("unused_by_crypt")]] void argon2_thread_exit();
[[noreturn, gnu::alias("unused_by_crypt")]] void encode_string();
[[noreturn, gnu::alias("unused_by_crypt")]] void decode_string();
[[noreturn, gnu::alias("unused_by_crypt")]] void b64len();
[[noreturn, gnu::alias("unused_by_crypt")]] void numlen();
}
