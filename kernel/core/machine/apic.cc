#include "kernel/core/machine/apic.h"

#include "kernel/common/log.h"
#include "kernel/core/memory/paging.h"

namespace kernel::apic {
namespace {

/// Sixteen bytes apart in memory, and one apart among the model-specific registers.
enum Register : std::uint8_t {
    identity = 0x02,
    task_priority = 0x08,
    end_of_interrupt = 0x0B,
    control = 0x0F,
    in_service = 0x10, // eight of them
    command = 0x30,
    timer_entry = 0x32,
    first_pin_entry = 0x35,
    error_entry = 0x37,
    initial_count = 0x38,
    current_count = 0x39,
    divider = 0x3E,
};

constexpr std::uint32_t first_x2apic_register = 0x800;
constexpr std::uint32_t masked = 1 << 16;

volatile std::uint32_t (*registers)[4]; // null in x2APIC mode

std::uint32_t read(unsigned index) {
    return is_x2apic() ? x86::read_msr(first_x2apic_register + index) : registers[index][0];
}

void write(unsigned index, std::uint32_t value) {
    if (is_x2apic()) {
        x86::write_msr(first_x2apic_register + index, value);
    } else {
        registers[index][0] = value;
    }
}

void find() {
    constexpr std::uint32_t base_register = 0x1B;
    constexpr Word x2apic_mode = 1 << 10;
    constexpr Word enabled = 1 << 11;
    const Word base = x86::read_msr(base_register);
    if ((base & enabled) == 0) {
        x86::write_msr(base_register, base | enabled);
    }
    if ((x86::cpuid(1).edx & 1 << 9) == 0) {
        panic("the processor has no local APIC");
    }
    if ((base & x2apic_mode) == 0) {
        registers = static_cast<decltype(registers)>(
            paging::map_device(base & entry::frame, l4::page_size));
    }
}

/// An interrupt that the firmware has not ended would hold up all of its priority and below.
void end_old_interrupts() {
    for (unsigned word = 0; word < 8; ++word) {
        for (std::uint32_t bits = read(in_service + word); bits != 0; bits &= bits - 1) {
            end_interrupt();
        }
    }
}

} // namespace

void initialize() {
    constexpr std::uint32_t enabled = 1 << 8;
    constexpr std::uint32_t by_sixteen = 3;
    find();
    write(control, enabled | spurious_vector);
    write(task_priority, 0);
    write(first_pin_entry, masked);
    write(error_entry, masked | spurious_vector);
    write(timer_entry, masked | timer_vector);
    end_old_interrupts();
    write(divider, by_sixteen);
    start_countdown(~0U);
}

std::uint32_t id() {
    return is_x2apic() ? read(identity) : read(identity) >> 24;
}

bool is_x2apic() {
    return registers == nullptr;
}

void accept_8259() {
    constexpr std::uint32_t vector_from_outside = 7 << 8;
    write(first_pin_entry, vector_from_outside);
}

void end_interrupt() {
    write(end_of_interrupt, 0);
}

void raise(unsigned vector) {
    constexpr std::uint32_t to_itself = 1 << 18 | 1 << 14;
    write(command, to_itself | vector);
}

std::uint32_t ticks_left() {
    return read(current_count);
}

void enable_timer_interrupt() {
    start_countdown(0);
    write(timer_entry, timer_vector);
}

void start_countdown(std::uint32_t ticks) {
    write(initial_count, ticks);
}

} // namespace kernel::apic
