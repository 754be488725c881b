#include "kernel/loader/multiboot.h"

#include "kernel/common/boot.h"
#include "kernel/common/memory.h"
#include "kernel/loader/machine.h"

namespace loader {
namespace {

constexpr unsigned first_acpi_pointer_size = 20;

List<char, 16384> strings;

const char* keep_string(Word address) {
    const char* copy = strings.end();
    for (const char* text = at<char>(address); address != 0 && *text != 0; ++text) {
        strings.add(*text, "bytes of command lines");
    }
    strings.add(0, "bytes of command lines");
    return copy;
}

/// UEFI splits its map finely, so neighbours of one type are joined.
void add_memory(Machine& machine, Word start, Word length, std::uint32_t type) {
    for (FirmwareRange& known : machine.memory) {
        if (known.type == type && known.range.end == start) {
            known.range.end += length;
            return;
        }
    }
    if (length != 0) {
        machine.memory.add({{start, start + length}, type}, "memory ranges");
    }
}

/// A BIOS leaves it in the first KiB of its extended data area, or in its ROM.
void find_acpi_pointer(pc::BootRecord& record) {
    constexpr Word signature = 0x2052545020445352; // "RSD PTR "
    Word segment_place = 0x40E;
    asm("" : "+m"(segment_place)); // the compiler takes the first page for null
    const Word data_area = Word{*at<std::uint16_t>(segment_place)} << 4;
    const Range areas[] = {{data_area, data_area + 1024}, {0xE0000, 0x100000}};
    for (const Range area : areas) {
        for (Word place = area.start; place < area.end; place += 16) {
            if (*at<Word>(place) != signature) {
                continue;
            }
            std::uint8_t sum = 0;
            for (unsigned i = 0; i < first_acpi_pointer_size; ++i) {
                sum += *at<std::uint8_t>(place + i);
            }
            if (sum == 0) {
                memcpy(record.acpi_pointer, at<char>(place), sizeof record.acpi_pointer);
                return;
            }
        }
    }
}

void read_version_1(Machine& machine, const multiboot::Information& information) {
    using multiboot::Information;
    machine.pc.is_direct_boot = 1;
    find_acpi_pointer(machine.pc);
    if ((information.flags & Information::has_command_line) != 0) {
        machine.command_line = keep_string(information.command_line);
    }
    if ((information.flags & Information::has_modules) != 0) {
        for (unsigned i = 0; i < information.module_count; ++i) {
            const auto& module = at<multiboot::Module>(information.modules)[i];
            machine.modules.add({{module.start, module.end}, keep_string(module.command_line)},
                                "modules");
        }
    }
    if ((information.flags & Information::has_memory_map) != 0) {
        for (Word offset = 0; offset < information.memory_map_size;) {
            const auto& entry = *at<multiboot::MemoryEntry>(information.memory_map + offset);
            add_memory(machine, entry.start, entry.length, entry.type);
            offset += entry.size + sizeof entry.size;
        }
    }
}

struct [[gnu::packed]] FramebufferTag {
    enum Kind : std::uint8_t { palette, direct, text };

    std::uint32_t type;
    std::uint32_t size;
    Word address;
    std::uint32_t pitch;
    std::uint32_t width;
    std::uint32_t height;
    std::uint8_t bits_per_pixel;
    Kind kind;
    std::uint16_t reserved; // one byte in the specification's text, two in its header and in GRUB
    std::uint8_t colours[3][2];
};

void read_framebuffer(pc::BootRecord& record, const FramebufferTag& tag) {
    if (tag.kind == FramebufferTag::palette || tag.bits_per_pixel > 32) {
        return;
    }
    record.screen_address = tag.address;
    record.screen = {.is_text = tag.kind == FramebufferTag::text ? 1U : 0U,
                     .width = tag.width,
                     .height = tag.height,
                     .pitch = tag.pitch,
                     .bytes_per_pixel = (tag.bits_per_pixel + 7U) / 8,
                     .colours = {}};
    for (unsigned i = 0; i < 3 && tag.kind == FramebufferTag::direct; ++i) {
        record.screen.colours[i] = {tag.colours[i][0], tag.colours[i][1]};
    }
}

/// A list of tags: type and size, then fields at fixed offsets.
void read_version_2(Machine& machine, Word information) {
    enum : std::uint8_t {
        end = 0,
        command_line = 1,
        module = 3,
        memory_map = 6,
        framebuffer = 8,
        acpi_1 = 14,
        acpi_2 = 15
    };
    const auto field = [](Word address) { return *at<std::uint32_t>(address); };
    for (Word tag = information + 8; field(tag) != end; tag += boot::align_up(field(tag + 4), 8)) {
        if (field(tag) == command_line) {
            machine.command_line = keep_string(tag + 8);
        } else if (field(tag) == module) {
            machine.modules.add({{field(tag + 8), field(tag + 12)}, keep_string(tag + 16)},
                                "modules");
        } else if (field(tag) == memory_map) {
            for (Word entry = tag + 16; entry < tag + field(tag + 4); entry += field(tag + 8)) {
                add_memory(machine, *at<Word>(entry), *at<Word>(entry + 8), field(entry + 16));
            }
        } else if (field(tag) == framebuffer) {
            read_framebuffer(machine.pc, *at<FramebufferTag>(tag));
        } else if (field(tag) == acpi_2) {
            memcpy(machine.pc.acpi_pointer, at<char>(tag + 8), sizeof machine.pc.acpi_pointer);
        } else if (field(tag) == acpi_1 && machine.pc.acpi_pointer[0] == 0) {
            memcpy(machine.pc.acpi_pointer, at<char>(tag + 8), first_acpi_pointer_size);
        }
    }
}

} // namespace

void read_multiboot(Machine& machine, std::uint32_t magic, Word information) {
    machine.command_line = "";
    if (magic == 0x2BADB002) {
        read_version_1(machine, *at<multiboot::Information>(information));
    } else if (magic == 0x36D76289) {
        read_version_2(machine, information);
    } else {
        panic("not started by a Multiboot loader");
    }
}

} // namespace loader
