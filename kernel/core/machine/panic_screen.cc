#include "kernel/core/machine/panic_screen.h"

#include <pc/screen.h>

#include "kernel/common/log.h"
#include "kernel/core/memory/paging.h"

namespace kernel {
namespace {

struct alignas(l4::page_size) Table {
    Entry entries[entries_per_table];
};

Table root, pointers, directory;
unsigned pages_used = 0;
pc::BootRecord machine;
constinit pc::LastWords last_words;

/// Adds a physical range to the first GiB of the panic's own address space.
void* map(Word address, Word size) {
    constexpr Word page = entry_span(1);
    const Word place = pages_used * page + address % page;
    for (Word next = address - address % page;
         next < address + size && pages_used < entries_per_table; next += page) {
        directory.entries[pages_used++] = next | entry::present | entry::writable | entry::large;
    }
    return reinterpret_cast<void*>(place);
}

void show(char character) {
    if (pages_used == 0) {
        void* memory = map(machine.screen_address, machine.screen.size());
        const void* font = map(machine.font_address, machine.font_size);
        pointers.entries[0] = physical_address(&directory) | entry::table;
        root.entries[0] = physical_address(&pointers) | entry::table;
        paging::add_kernel(root.entries);
        x86::write_cr3(physical_address(&root));
        last_words = pc::LastWords{{machine.screen, memory, {font, machine.font_size}}};
    }
    last_words.put(character);
}

} // namespace

void prepare_panic_screen(const pc::BootRecord& record) {
    if (record.screen.size() != 0) {
        machine = record;
        serial::mirror = show;
    }
}

} // namespace kernel
