#include "servers/crypt/library_support.h"

#include <task/memory.h>
#include <task/page_zero.h>
#include <task/task.h>

#include <array>
#include <cstdlib>
#include <cstring>

#include "servers/crypt/hashing.h"

namespace luks {

void provide_stack_canary() {
    alignas(task::page_size) static std::array<std::uint64_t, task::page_size / 8> thread_block;
    // As in glibc, the first byte is zero, which stops a runaway string.
    thread_block[0x28 / 8] = __builtin_ia32_rdtsc() << 8;
    task::show_at_address_zero(std::as_writable_bytes(std::span(thread_block)));
}

// Not from malloc, which would keep it.
Bytes take_working_memory(std::size_t size) {
    return task::allocate(size).value_or(Bytes{});
}

void release_working_memory(Bytes memory) {
    task::release(memory);
}

} // namespace luks

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
extern "C" {

[[noreturn]] void __stack_chk_fail() {
    task::report("a library has overrun its stack");
    std::abort();
}

void* __memcpy_chk(void* target, const void* source, std::size_t size, std::size_t room) {
    if (size > room) {
        __stack_chk_fail();
    }
    return std::memcpy(target, source, size);
}

void* __memset_chk(void* target, int value, std::size_t size, std::size_t room) {
    if (size > room) {
        __stack_chk_fail();
    }
    return std::memset(target, value, size);
}

void __explicit_bzero_chk(void* target, std::size_t size, std::size_t room) {
    if (size > room) {
        __stack_chk_fail();
    }
    explicit_bzero(target, size);
}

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
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
