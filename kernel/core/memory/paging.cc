#include "kernel/core/memory/paging.h"

#include <utility>

#include "kernel/common/boot.h"

extern "C" const char image_start[], data_start[], image_end[];

namespace kernel {

alignas(l4::page_size) Word local_id_page[entries_per_table];

namespace paging {
namespace {

struct alignas(l4::page_size) Table {
    Entry entries[entries_per_table];
};

Table root, top, kernel_directory, image_pages, all_ones;

constexpr Entry code = entry::present | entry::global | entry::accessed;
constexpr Entry constant = code | entry::no_execute;
constexpr Entry data = constant | entry::writable | entry::dirty;

void set(Table& table, unsigned level, Word address, const void* target, Entry flags) {
    table.entries[table_index(address, level)] = physical_address(target) | flags;
}

constexpr Word first_device_place = boot::pool_limit + boot::max_trace_size;
Word next_device_place = first_device_place;

constexpr unsigned port_bitmap_pages = x86::port_count / 8 / l4::page_size;
static_assert(own_port_pages == root_level + port_bitmap_pages);
constexpr Entry private_constant = constant & ~entry::global;

/// The entry of that level on the way to a page of the port bitmap.
template <typename T>
T& port_entry(T* root, unsigned level, Word page = 0) {
    const Word address = port_bitmap() + page * l4::page_size;
    T* found = &root[table_index(address, root_level)];
    for (unsigned above = root_level; above > level; --above) {
        found = &table_below(*found)[table_index(address, above - 1)];
    }
    return *found;
}

/// Makes an entry lead to a copy of its page.
void copy_below(Entry& upper) {
    auto* copy = static_cast<Entry*>(pool::allocate());
    x86::copy_words(copy, table_below(upper), entries_per_table);
    upper = physical_address(copy) | (upper & ~entry::frame);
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
    for (Entry& word : all_ones.entries) {
        word = ~Word{0};
    }
    for (Word page = 0; page <= port_bitmap_pages; ++page) { // the processor reads a byte beyond it
        set(image_pages, 0, port_bitmap() + page * l4::page_size, &all_ones, private_constant);
    }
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

void* map_device(Word address, Word size) {
    constexpr Word page = entry_span(1);
    const Word limit = Word{1} << (x86::cpuid(0x80000008).eax & 0xFF);
    if (address >= limit || size > limit - address) {
        return nullptr;
    }
    const auto entry_at = [](Word place) -> Entry& {
        return kernel_directory.entries[table_index(place, 1)];
    };
    const Word start = boot::align_down(address, page);
    const Word span = boot::align_up(address + size, page) - start;
    for (Word place = first_device_place; span == page && place < next_device_place;
         place += page) {
        if ((entry_at(place) & entry::frame) == start) {
            return at_physical<void>(place + address % page);
        }
    }
    if (span > entry_span(2) - next_device_place) {
        return nullptr;
    }
    for (Word done = 0; done < span; done += page) {
        entry_at(next_device_place + done) =
            (start + done) | (data & ~entry::global) | entry::large | entry::uncached;
    }
    return at_physical<void>(std::exchange(next_device_place, next_device_place + span) +
                             address % page);
}

void unmap_devices() {
    for (; next_device_place != first_device_place; next_device_place -= entry_span(1)) {
        kernel_directory.entries[table_index(next_device_place - 1, 1)] = 0;
    }
    x86::flush_tlb();
}

Word port_bitmap() {
    return Word(image_end);
}

bool has_own_ports(const Entry* root) {
    return table_below(port_entry(root, root_level)) != top.entries;
}

void add_own_ports(Entry* root) {
    for (unsigned level = root_level; level > 0; --level) {
        copy_below(port_entry(root, level));
    }
    for (Word page = 0; page < port_bitmap_pages; ++page) {
        copy_below(port_entry(root, 0, page));
    }
}

void open_port(const Entry* root, Word port) {
    constexpr Word ports_per_page = 8 * l4::page_size;
    Word* closed = table_below(port_entry(root, 0, port / ports_per_page));
    closed[port % ports_per_page / 64] &= ~(Word{1} << port % 64);
}

void release_own_ports(const Entry* root) {
    for (Word page = 0; page < port_bitmap_pages; ++page) {
        pool::release(table_below(port_entry(root, 0, page)));
    }
    for (unsigned level = 1; level <= root_level; ++level) {
        pool::release(table_below(port_entry(root, level)));
    }
}

void add_kernel(Entry* root) {
    root[table_index(KERNEL_BASE, root_level)] = physical_address(&top) | entry::table;
}

} // namespace paging
} // namespace kernel
