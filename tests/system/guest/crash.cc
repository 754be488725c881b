#include <l4/syscalls.h>
#include <protocol/memory.h>
#include <task/memory.h>
#include <task/thread.h>

#include <array>
#include <cstdlib>

#include "tests/system/guest/test.h"

namespace {

void poke(const void* address) {
    asm volatile("movb $1, (%0)" : : "r"(address) : "memory");
}

void poke_0x1234(void* /*argument*/) {
    poke(reinterpret_cast<void*>(0x1234));
}

std::array<unsigned char, 1> return_instruction{0xC3};

} // namespace

void test::crash(std::string_view how) {
    if (how == "wild") {
        poke_0x1234(nullptr);
    } else if (how == "thread") {
        static_cast<void>(task::Thread::start(poke_0x1234, nullptr));
    } else if (how == "write-code") {
        poke(reinterpret_cast<void*>(poke_0x1234));
    } else if (how == "run-data") {
        reinterpret_cast<void (*)()>(return_instruction.data())();
    } else if (how == "released") {
        const std::span<std::byte> memory = task::allocate(1).value();
        // Not task::release, which flushes the pages itself.
        const protocol::Memory::Client root{l4::kip().root_task_id()};
        check(root.release(reinterpret_cast<l4::Word>(memory.data()), memory.size()).has_value());
        poke(memory.data());
    } else if (how == "stack") {
        asm volatile("1: call 1b");
    } else if (how == "divide") {
        asm volatile("xor %%ecx, %%ecx; div %%ecx" : : : "eax", "ecx", "edx");
    } else if (how == "port") {
        asm volatile("in $0x80, %%al" : : : "eax");
    } else if (how == "abort") {
        std::abort();
    }
}
