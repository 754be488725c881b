// What compiled C++ expects of libstdc++.a. There are no exceptions in the guest, so whatever
// would throw ends the task with a message.
#include <array>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <malloc.h>
#include <memory>
#include <new>
#include <task/heap.h>
#include <task/task.h>

#include "libl4/libc/spare_blocks.h"

namespace {

// Avoids stdio, which allocates: the cause may be that memory ran out.
[[noreturn]] void fail(const char* kind, const char* detail = "") {
    std::array<char, 256> text{"fatal: "};
    strlcat(text.data(), kind, text.size());
    strlcat(text.data(), detail, text.size());
    task::report(text.data());
    std::abort();
}

void* required(void* memory) {
    if (memory == nullptr) {
        fail("out of memory");
    }
    return memory;
}

constinit libc::SpareBlocks spares;

[[gnu::noinline]] void* allocate(std::size_t size) {
    return std::malloc(libc::SpareBlocks::rounded(size));
}

[[gnu::noinline]] void* allocate_or_fail(std::size_t size) {
    return required(allocate(size));
}

} // namespace

// The compiler has declared it already, for the static objects in the headers.
void* program_handle asm("__dso_handle") = nullptr;

extern "C" void __cxa_pure_virtual() {
    fail("pure virtual function called");
}

namespace std {

const nothrow_t nothrow{};

// clang-format off
void terminate() noexcept { fail("terminate called"); }
void __throw_bad_alloc() { fail("out of memory"); }
void __throw_bad_array_new_length() { fail("array too long"); }
void __throw_bad_function_call() { fail("empty function called"); }
void __throw_invalid_argument(const char* what) { fail("invalid argument: ", what); }
void __throw_length_error(const char* what) { fail("too long: ", what); }
void __throw_logic_error(const char* what) { fail("logic error: ", what); }
void __throw_out_of_range(const char* what) { fail("out of range: ", what); }
void __throw_out_of_range_fmt(const char* what, ...) { fail("out of range: ", what); }
void __throw_overflow_error(const char* what) { fail("overflow: ", what); }
void __throw_runtime_error(const char* what) { fail("runtime error: ", what); }
void __throw_system_error(int number) { fail("system error: ", strerror(number)); }
// clang-format on

// Without RTTI, make_shared recognises its tag by address and never needs this comparison.
bool _Sp_make_shared_tag::_S_eq(const type_info&) noexcept {
    return false;
}

} // namespace std

void task::detail::free_spare_blocks() {
    spares.drain(std::free);
}

void* operator new(std::size_t size) {
    void* spare = spares.take(size);
    return spare != nullptr ? spare : allocate_or_fail(size);
}

void operator delete(void* memory, std::size_t size) noexcept {
    if (memory != nullptr && !spares.keep(memory, size)) {
        std::free(memory);
    }
}

// clang-format off
void* operator new[](std::size_t size) { return required(std::malloc(size)); }
void* operator new(std::size_t size, const std::nothrow_t&) noexcept { return allocate(size); }
void* operator new[](std::size_t size, const std::nothrow_t&) noexcept { return std::malloc(size); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete[](void* memory) noexcept { std::free(memory); }
void operator delete[](void* memory, std::size_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { std::free(memory); }
void operator delete[](void* memory, std::align_val_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t, std::align_val_t) noexcept { std::free(memory); }
void operator delete[](void* memory, std::size_t, std::align_val_t) noexcept { std::free(memory); }
// clang-format on

void* operator new(std::size_t size, std::align_val_t alignment) {
    return required(memalign(static_cast<std::size_t>(alignment), size));
}

void* operator new[](std::size_t size, std::align_val_t alignment) {
    return operator new(size, alignment);
}
