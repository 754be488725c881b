// What the native loader learns about a PC, as a record of the BootInfo.
#pragma once

#include <l4/bootinfo.h>

namespace pc {

struct ScreenFormat {
    struct Colour {
        std::uint32_t position; // of its lowest bit
        std::uint32_t bits;
    };

    std::uint32_t is_text; // VGA text, where a "pixel" is a character and its attribute
    std::uint32_t width;
    std::uint32_t height;
    std::uint32_t pitch; // bytes from one line to the next
    std::uint32_t bytes_per_pixel;
    Colour colours[3]; // red, green, blue

    /// Zero if there is no screen.
    [[nodiscard]] l4::Word size() const { return l4::Word{pitch} * height; }
};

/// Laid out alike in 32-bit and 64-bit code.
struct BootRecord {
    static constexpr l4::BootRecordType record_type = l4::BootRecordType::pc;

    l4::BootRecord header;
    l4::Word screen_address;
    l4::Word font_address; // of the module named "font"
    l4::Word font_size;
    ScreenFormat screen;
    std::uint8_t acpi_pointer[36]; // a copy of the RSDP, or zeros
    l4::Word is_direct_boot;       // by Multiboot 1, as QEMU does: nobody is at this machine
};
static_assert(sizeof(BootRecord) == 136);

} // namespace pc
