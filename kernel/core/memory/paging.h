// The format of page tables, and the kernel's part of every address space.
#pragma once

#include "kernel/core/memory/pool.h"

namespace kernel {

/// The last page of the lower half stays unused: SYSCALL at its end would return to a
/// non-canonical address.
inline constexpr Word user_limit = (Word{1} << 47) - l4::page_size;

constexpr bool is_user_range(Word address, Word size) {
    return address <= user_limit && size <= user_limit - address;
}

using Entry = Word;

namespace entry {
inline constexpr Entry present = 1 << 0;
inline constexpr Entry writable = 1 << 1;
inline constexpr Entry user = 1 << 2;
inline constexpr Entry uncached = 3 << 3;
inline constexpr Entry accessed = 1 << 5;
inline constexpr Entry dirty = 1 << 6;
inline constexpr Entry large = 1 << 7;
inline constexpr Entry global = 1 << 8;
inline constexpr Entry pinned = 1 << 9; // the KIP or a UTCB: outside the mapping database
inline constexpr Entry frame = 0x000FFFFFFFFFF000;
inline constexpr Entry no_execute = Entry{1} << 63;
/// Leads to a lower table, leaving the rights to the last level.
inline constexpr Entry table = present | writable | user | accessed;
} // namespace entry

inline constexpr unsigned entries_per_table = 512;
inline constexpr unsigned root_level = 3; // leaves are level 0

/// The bytes that one entry of a table at `level` covers.
constexpr Word entry_span(unsigned level) {
    return l4::page_size << (9 * level);
}
constexpr unsigned table_index(Word address, unsigned level) {
    return address / entry_span(level) % entries_per_table;
}
inline Entry* table_below(Entry upper) {
    return at_physical<Entry>(upper & entry::frame);
}

/// What users read at %gs:0.
extern "C" Word local_id_page[entries_per_table];

namespace paging {

/// Leaves the boot tables for ones that map just the kernel's image and pool.
void initialize(Word pool_start, Word pool_end);

void add_kernel(Entry* root);

/// Maps large pages from anywhere in physical memory, behind the pool.
char* add_trace_buffer(Word start, Word end);

/// Registers or the firmware's tables, uncached, behind the trace buffer. Null if there is no room
/// or no such address. Only before the first space is made.
[[nodiscard]] void* map_device(Word address, Word size);
void unmap_devices();

// The processor finds the bitmap of closed ports at one address, behind the image. A space with
// open ports has copies of the kernel's tables that show its own bitmap there, so a switch of
// spaces has nothing more to do.

[[nodiscard]] Word port_bitmap();

/// Three tables and the bitmap.
inline constexpr Word own_port_pages = 5;

[[nodiscard]] bool has_own_ports(const Entry* root);
/// The pool must have the pages.
void add_own_ports(Entry* root);
void open_port(const Entry* root, Word port);
void release_own_ports(const Entry* root);

} // namespace paging
} // namespace kernel
