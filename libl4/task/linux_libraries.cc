// What glibc gives a static library that was built for Linux with hardening, such as Debian's
// BearSSL. Its stack canary is in the thread's block: see threads/thread_locals.cc.
#include <task/task.h>

#include <cstdlib>
#include <cstring>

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
