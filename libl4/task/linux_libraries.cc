#include <task/linux_libraries.h>
#include <task/memory.h>
#include <task/page_zero.h>
#include <task/task.h>

#include <array>
#include <cstdlib>
#include <cstring>

void task::provide_stack_canary() {
    alignas(page_size) static std::array<std::uint64_t, page_size / 8> thread_block;
    std::uint64_t& canary = thread_block[0x28 / 8];
    if (canary == 0) {
        canary = __builtin_ia32_rdtsc() << 8; // As in glibc, a zero byte stops a runaway string.
        show_at_address_zero(std::as_writable_bytes(std::span(thread_block)));
    }
}

// What glibc gives a library that was built with hardening.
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
}
