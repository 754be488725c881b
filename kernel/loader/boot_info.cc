#include "kernel/loader/boot_info.h"

#include "kernel/common/boot.h"
#include "kernel/common/memory.h"
#include "kernel/loader/multiboot.h"

namespace loader {
namespace {

alignas(l4::page_size) char tables[12 * l4::page_size];
std::size_t used = 0;

char* take(std::size_t size) {
    if (size > sizeof tables - used) {
        panic("the boot information is too large");
    }
    char* bytes = tables + used;
    used += boot::align_up(size, sizeof(Word));
    return bytes;
}

template <typename T>
T* take(unsigned count = 1) {
    return reinterpret_cast<T*>(take(count * sizeof(T)));
}

std::uint32_t add_string(const char* text) {
    std::size_t size = 1;
    while (text[size - 1] != 0) {
        ++size;
    }
    return address_of(memcpy(take(size), text, size));
}

template <typename T>
T& add_record(l4::BootInfo& info, const T& contents, const char* text) {
    T& record = *take<T>() = contents;
    if constexpr (requires { record.command_line_offset; }) {
        record.command_line_offset = add_string(text) - address_of(&record);
    }
    record.header = {T::record_type, 1, address_of(tables + used) - address_of(&record)};
    ++info.record_count;
    return record;
}

Word add_multiboot_information(const Machine& machine) {
    using multiboot::Information;
    auto& information = *take<Information>();
    information.flags =
        Information::has_command_line | Information::has_modules | Information::has_memory_map;
    information.command_line = add_string(machine.command_line);

    auto* modules = take<multiboot::Module>(machine.modules.count);
    information.modules = address_of(modules);
    information.module_count = machine.modules.count;
    for (const Module& module : machine.modules) {
        *modules++ = {std::uint32_t(module.range.start), std::uint32_t(module.range.end),
                      add_string(module.command_line)};
    }

    auto* entries = take<multiboot::MemoryEntry>(machine.memory.count);
    information.memory_map = address_of(entries);
    information.memory_map_size = machine.memory.count * sizeof *entries;
    for (const auto& [range, type] : machine.memory) {
        *entries = {sizeof *entries - sizeof entries->size, range.start, range.size(), type};
        ++entries;
    }
    return address_of(&information);
}

} // namespace

Range write_boot_info(const Machine& machine, const l4::BootExecutable& sigma0,
                      const l4::BootExecutable& root_task) {
    auto& info = *take<l4::BootInfo>();
    info = {.magic = l4::BootInfo::expected_magic, .version = 1, .first_offset = used};
    add_record(info, sigma0, machine.modules.items[1].command_line);
    add_record(info, root_task, machine.modules.items[2].command_line);
    for (unsigned i = first_raw_module; i < machine.modules.count; ++i) {
        const auto& [range, command_line] = machine.modules.items[i];
        add_record(info, l4::BootModule{.start = range.start, .size = range.size()}, command_line);
    }
    pc::BootRecord& record = add_record(info, machine.pc, nullptr);
    record.font_address = machine.font().start;
    record.font_size = machine.font().size();
    auto& multiboot_record = add_record(info, l4::BootMultiboot{}, nullptr);
    info.size = used;
    multiboot_record.address = add_multiboot_information(machine);
    return {address_of(tables), boot::align_up(address_of(tables + used))};
}

} // namespace loader
