#include "kernel/core/machine/fpu.h"

namespace kernel::fpu {
namespace {

Thread* owner;

/// An FXSAVE image: registers of zeros, all exceptions masked.
struct alignas(16) InitialRegisters {
    std::uint16_t x87_control = 0x37F;
    std::uint16_t unused[11]{};
    std::uint32_t sse_control = 0x1F80;
    std::uint8_t registers[484]{};
};
constexpr InitialRegisters initial_registers;

} // namespace

void hand_to(Thread& thread) {
    x86::write_cr0(x86::cr0_with_fpu);
    if (owner != nullptr) {
        asm volatile("fxsave64 %0" : "=m"(owner->fpu_registers));
        owner->set_cr0(x86::cr0_without_fpu);
    }
    if (thread.has_used_fpu) {
        asm volatile("fxrstor64 %0" : : "m"(thread.fpu_registers));
    } else {
        asm volatile("fxrstor64 %0" : : "m"(initial_registers));
    }
    thread.has_used_fpu = true;
    thread.set_cr0(x86::cr0_with_fpu);
    owner = &thread;
}

void forget(const Thread& thread) {
    if (owner == &thread) {
        owner = nullptr;
    }
}

} // namespace kernel::fpu
