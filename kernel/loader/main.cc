// kickstart: puts the kernel, sigma0 and the root task where they were linked, sets the kernel's
// pool aside, describes memory in the KIP, and jumps to the kernel in 32-bit mode.
//
// The three programs and the pool claim their places first, and modules in the way then move to
// the lowest free RAM. So no RAM from 256 MiB up is written unless modules fill all that is below.

#include <pc/screen.h>

#include "kernel/common/boot.h"
#include "kernel/common/memory.h"
#include "kernel/loader/boot_info.h"
#include "kernel/loader/elf.h"

extern "C" const char loader_start[], loader_end[];

namespace loader {
namespace {

constexpr Word mebibyte = Word{1} << 20;

Machine machine;
List<Range, 6> claimed; // the loader, the three programs, the trace buffer and the pool

/// Firmware may list a reserved range on top of RAM.
bool is_ram(Range range) {
    bool inside = false;
    for (const FirmwareRange& known : machine.memory) {
        if (known.type == FirmwareRange::ram) {
            inside = inside || known.range.contains(range);
        } else if (known.range.overlaps(range)) {
            return false;
        }
    }
    return inside;
}

bool is_claimed(Range range) {
    bool found = false;
    for (const Range other : claimed) {
        found = found || other.overlaps(range);
    }
    return found;
}

bool is_free(Range range) {
    return is_ram(range) && !is_claimed(range);
}

void claim(const Executable& program) {
    const Range extent = program.extent();
    if (!is_free(extent)) {
        panic(program.role(), " needs the memory from ", extent.start, " to ", extent.end,
              ", which is missing or taken");
    }
    claimed.add(extent, "claims");
}

/// The value of `KEY=NUMBER[K|M]` on the command line, or `absent`.
constexpr Word absent = ~Word{0};
Word option(const char* key_and_sign) {
    for (const char* text = machine.command_line; *text != 0; ++text) {
        const char* rest = text;
        const char* key = key_and_sign;
        for (; *key != 0 && *key == *rest; ++key) {
            ++rest;
        }
        if (*key == 0) {
            Word number = 0;
            for (; *rest >= '0' && *rest <= '9'; ++rest) {
                number = number * 10 + Word(*rest - '0');
            }
            return number << ((*rest == 'M' ? 20 : 0) + (*rest == 'K' ? 10 : 0));
        }
    }
    return absent;
}

/// 0 if the command line leaves it open.
Word requested_pool_size() {
    const Word size = option("kmem=");
    if (size == absent) {
        return 0;
    }
    if (size == 0 || size >= boot::pool_limit) {
        panic("kmem= takes a size below 256M, such as kmem=32M");
    }
    return size;
}

/// Empty unless the command line asks for tracing. Whoever is to read the buffer says where it is.
Range claim_trace_buffer() {
    const Word start = option("trace_at=");
    const Word size = option("trace_size=");
    if (start == absent) {
        return {};
    }
    const Range buffer{start, start + size};
    if (size == 0 || size > boot::max_trace_size || (start | size) % boot::pool_alignment != 0 ||
        !is_free(buffer)) {
        panic("trace_at= and trace_size= take up to 512M of free RAM, in multiples of 2M");
    }
    claimed.add(buffer, "claims");
    return buffer;
}

/// A mapping costs 1/256 of its size, so this lets all RAM be mapped eight times over. The fixed
/// part is for some 150 tasks.
Word default_pool_size() {
    Word size = 20 * mebibyte;
    for (const FirmwareRange& known : machine.memory) {
        size += known.type == FirmwareRange::ram ? known.range.size() / 32 : 0;
    }
    return size < 160 * mebibyte ? size : 160 * mebibyte;
}

/// As high as possible, since root tasks take the RAM behind their image for granted. Firmware may
/// have cut low memory into pieces, so the default size shrinks until it fits one.
Range claim_pool() {
    const Word requested = requested_pool_size();
    const Word least = requested != 0 ? requested : 4 * mebibyte;
    for (Word size =
             boot::align_up(requested != 0 ? requested : default_pool_size(), boot::pool_alignment);
         size >= least; size -= boot::pool_alignment) {
        for (Word end = boot::pool_limit; end > size; end -= boot::pool_alignment) {
            if (const Range pool{end - size, end}; is_free(pool)) {
                claimed.add(pool, "claims");
                return pool;
            }
        }
    }
    panic("no room for ", least, " bytes of kernel memory");
}

void move_away(Module& module) {
    const Word size = module.range.size();
    for (Word start = mebibyte; start + size < Word{1} << 32; start += 16 * l4::page_size) {
        const Range place{start, start + size};
        bool usable = is_free(place);
        for (const Module& other : machine.modules) {
            usable = usable && (&other == &module || !other.range.overlaps(place));
        }
        if (usable) {
            memmove(at<char>(start), at<char>(module.range.start), size);
            module.range = place;
            return;
        }
    }
    panic("no room for the module ", module.command_line);
}

l4::Kip& find_kip(Range kernel) {
    for (Word page = kernel.start; page < kernel.end; page += l4::page_size) {
        if (at<l4::Kip>(page)->magic == l4::Kip::expected_magic) {
            return *at<l4::Kip>(page);
        }
    }
    panic("the first module has no kernel interface page");
}

/// RAM shrinks to whole pages, and anything else grows.
void describe(l4::Kip& kip, Range range, l4::MemoryType type, unsigned subtype = 0) {
    const bool shrink = type == l4::MemoryType::ram;
    const Word start = shrink ? boot::align_up(range.start) : boot::align_down(range.start);
    const Word end = shrink ? boot::align_down(range.end) : boot::align_up(range.end);
    if (start >= end) {
        return;
    }
    const Word count = kip.memory().count;
    if (count + 1 >= boot::descriptor_capacity) { // the kernel adds one
        panic("too many memory descriptors");
    }
    at<l4::MemoryDescriptor>(address_of(&kip) + boot::descriptors_offset)[count] =
        l4::MemoryDescriptor::make(start, end - 1, type, subtype);
    kip.memory_info = boot::descriptors_offset << 32 | (count + 1);
}

void describe_firmware_memory(l4::Kip& kip) {
    describe(kip, {0, boot::align_down(~Word{0})}, l4::MemoryType::shared);
    for (const auto& [range, type] : machine.memory) {
        if (type == FirmwareRange::ram) {
            describe(kip, range, l4::MemoryType::ram);
        }
    }
    for (const auto& [range, type] : machine.memory) {
        if (type != FirmwareRange::ram) {
            describe(kip, range, l4::MemoryType::firmware, type);
        }
    }
    describe(kip, {0xA0000, 0xF0000}, l4::MemoryType::shared); // video memory and option ROMs
    const Word screen = machine.pc.screen_address;             // which some firmware keeps in RAM
    describe(kip, {screen, screen + machine.pc.screen.size()}, l4::MemoryType::shared);
}

l4::InitialServer describe_server(l4::Kip& kip, const Executable& server) {
    describe(kip, server.extent(), l4::MemoryType::loader, l4::loader_memory::initial_server);
    return {0, server.entry(), server.extent().start, server.extent().end};
}

void show_on_screen(char character) {
    static constinit pc::LastWords last_words;
    static constinit bool started = false;
    if (!started) {
        started = true;
        const pc::Font font{at<char>(machine.font().start), std::size_t(machine.font().size())};
        last_words = pc::LastWords{{machine.pc.screen, at<char>(machine.pc.screen_address), font}};
    }
    last_words.put(character);
}

void require_long_mode() {
    constexpr std::uint32_t long_mode_and_no_execute = 1U << 29 | 1U << 20;
    std::uint32_t leaf = 0x80000001;
    std::uint32_t features = 0;
    asm("cpuid" : "+a"(leaf), "=d"(features) : : "ebx", "ecx");
    if ((features & long_mode_and_no_execute) != long_mode_and_no_execute) {
        panic("this processor lacks 64-bit mode or no-execute pages");
    }
}

} // namespace

extern "C" [[noreturn]] void loader_main(std::uint32_t magic, std::uint32_t information) {
    read_multiboot(machine, magic, information);
    if (const Word size = machine.pc.screen.size();
        size != 0 && machine.pc.screen_address + size <= Word{1} << 32) {
        serial::mirror = show_on_screen;
    }
    require_long_mode();
    if (machine.modules.count < first_raw_module) {
        panic("three modules are needed: the kernel, sigma0 and the root task");
    }
    const Executable kernel(machine.modules.items[0], "the kernel");
    const Executable sigma0(machine.modules.items[1], "sigma0");
    const Executable root_task(machine.modules.items[2], "the root task");

    claimed.add({address_of(loader_start), address_of(loader_end)}, "claims");
    claim(kernel);
    claim(sigma0);
    claim(root_task);
    const Range trace_buffer = claim_trace_buffer();
    const Range pool = claim_pool();
    for (Module& module : machine.modules) {
        if (is_claimed(module.range)) {
            move_away(module);
        }
    }

    kernel.load();
    const Range tables = write_boot_info(machine, sigma0.load(), root_task.load());

    l4::Kip& kip = find_kip(kernel.extent());
    kip.boot_info = tables.start;
    describe_firmware_memory(kip);
    describe(kip, kernel.extent(), l4::MemoryType::reserved);
    describe(kip, pool, l4::MemoryType::reserved, boot::pool_subtype);
    describe(kip, trace_buffer, l4::MemoryType::reserved, boot::trace_subtype);
    kip.sigma0 = describe_server(kip, sigma0);
    kip.root_task = describe_server(kip, root_task);
    for (unsigned i = first_raw_module; i < machine.modules.count; ++i) {
        describe(kip, machine.modules.items[i].range, l4::MemoryType::loader,
                 l4::loader_memory::module);
    }
    describe(kip, tables, l4::MemoryType::loader, l4::loader_memory::tables);

    asm volatile("jmp *%0" : : "r"(std::uint32_t(kernel.entry())) : "memory");
    __builtin_unreachable();
}

} // namespace loader
