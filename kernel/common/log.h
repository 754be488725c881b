// Messages on the first serial port, for when nothing above the kernel can speak.
#pragma once

#include <l4/ports.h>
#include <l4/types.h>

namespace serial {

/// Shows a character of a panic on a PC's screen. It may leave the machine unfit to go on.
inline void (*mirror)(char) = nullptr;
inline bool panicking = false;

inline void put(char character) {
    if (panicking && mirror != nullptr) {
        mirror(character);
    }
    constexpr std::uint16_t data = 0x3F8;
    constexpr std::uint16_t line_status = data + 5;
    constexpr std::uint8_t can_send = 0x20;
    constexpr unsigned patience = 100'000; // a missing port may never be ready
    for (unsigned i = 0; i < patience && (l4::read_port(line_status) & can_send) == 0; ++i) {
    }
    l4::write_port(data, character);
}

inline void write(const char* text) {
    for (; *text != 0; ++text) {
        put(*text);
    }
}

/// In hexadecimal.
inline void write(l4::Word number) {
    write("0x");
    for (int shift = 60; shift >= 0; shift -= 4) {
        if (number >> shift != 0 || shift == 0) {
            put("0123456789abcdef"[number >> shift & 15]);
        }
    }
}

template <typename... Parts>
void write_line(Parts... parts) {
    (write(parts), ...);
    put('\n');
}

} // namespace serial

/// For a broken invariant, or a machine that cannot boot. Halts if there is a screen to read,
/// and else resets the machine by a triple fault.
template <typename... Parts>
[[noreturn, gnu::cold]] void panic(Parts... parts) {
    serial::panicking = true;
    serial::write_line("\nkernel panic: ", parts...);
    while (serial::mirror != nullptr) {
        asm volatile("cli; hlt");
    }
    const char empty_table[10] = {};
    for (;;) {
        asm volatile("lidt %0; ud2" : : "m"(empty_table));
    }
}
