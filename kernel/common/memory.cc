#include "kernel/common/memory.h"

#include <cstdint>

void* memcpy(void* to, const void* from, std::size_t size) {
    void* next = to;
    std::size_t words = size / 4;
    std::size_t bytes = size % 4;
    asm volatile("rep movsl" : "+D"(next), "+S"(from), "+c"(words) : : "memory");
    asm volatile("rep movsb" : "+D"(next), "+S"(from), "+c"(bytes) : : "memory");
    return to;
}

void* memmove(void* to, const void* from, std::size_t size) {
    auto target = reinterpret_cast<std::uintptr_t>(to);
    auto source = reinterpret_cast<std::uintptr_t>(from);
    if (target - source >= size) {
        return memcpy(to, from, size);
    }
    target += size - 1;
    source += size - 1;
    std::size_t words = size / 4;
    std::size_t bytes = size % 4;
    asm volatile("std; rep movsb; cld" : "+D"(target), "+S"(source), "+c"(bytes) : : "memory");
    target -= 3;
    source -= 3;
    asm volatile("std; rep movsl; cld" : "+D"(target), "+S"(source), "+c"(words) : : "memory");
    return to;
}

void* memset(void* to, int byte, std::size_t size) {
    void* next = to;
    asm volatile("rep stosb" : "+D"(next), "+c"(size) : "a"(byte) : "memory");
    return to;
}
