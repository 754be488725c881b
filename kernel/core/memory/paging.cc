#include "kernel/core/memory/paging.h"

#include "kernel/common/boot.h"

extern "C" const char image_start[], data_start[], image_end[];

namespace kernel {

alignas(l4::page_size) Word local_id_page[entries_per_table];

namespace paging {
namespace {

struct alignas(l4::page_size) Table {
    Entry entries[entries_per_table];
};

Table root, top, kernel_directory, image_pages;

constexpr Entry code = entry::present | entry::global | entry::accessed;
constexpr Entry constant = code | entry::no_execute;
constexpr Entry data = constant | entry::writable | entry::dirty;

void set(Table& table, unsigned level, Word address, const void* target, Entry flags) {
    table.entries[table_index(address, level)] = physical_address(target) | flags;
}

} // namespace

void initialize(Word pool_start, Word pool_end) {
    add_kernel(root.entries);
    set(top, 2, KERNEL_BASE, &kernel_directory, entry::table);
    set(kernel_directory, 1, Word(image_start), &image_pages, entry::table);
    for (auto page = Word(image_start); page < Word(image_end); page += l4::page_size) {
        set(image_pages, 0, page, reinterpret_cast<void*>(page),
            page < Word(data_start) ? code : data);
    }
    for (Word page = pool_start; page < pool_end; page += entry_span(1)) {
        set(kernel_directory, 1, page, at_physical<void>(page), data | entry::large);
    }

    set(image_pages, 0, STUB_PAGE, image_start, code | entry::user);
    set(image_pages, 0, LOCAL_ID_PAGE, local_id_page, constant | entry::user);
    x86::write_cr3(physical_address(&root));
}

char* add_trace_buffer(Word start, Word end) {
    static_assert(boot::pool_limit + boot::max_trace_size <= entry_span(2));
    for (Word page = start; page < end; page += entry_span(1)) {
        kernel_directory.entries[table_index(boot::pool_limit + page - start, 1)] =
            page | data | entry::large;
    }
    return at_physical<char>(boot::pool_limit);
}

void add_kernel(Entry* root) {
    root[table_index(KERNEL_BASE, root_level)] = physical_address(&top) | entry::table;
}

} // namespace paging
} // namespace kernel
