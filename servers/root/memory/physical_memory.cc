#include "servers/root/memory/physical_memory.h"

#include <l4/sigma0.h>
#include <l4/syscalls.h>

#include <algorithm>
#include <array>
#include <utility>

#include "servers/root/memory/frame_allocator.h"

namespace root::physical {
namespace {

constexpr unsigned window_bits = 40;
constexpr task::Range window{l4::Word{1} << window_bits, l4::Word{1} << window_bits};
constexpr l4::Fpage window_fpage = l4::Fpage::make(window.start, window_bits);

// Devices can lie far above RAM, and so beyond the end of the window proper.
constexpr task::Range claimable{0, l4::Word{1} << 46};

// A page that a task holds costs the heap at most one node of a tree. The heap gets that share
// before tasks get the page, so that no task can leave the root task without memory.
constexpr l4::Word pages_per_heap_page = 32;
constexpr l4::Word heap_for_the_rest = 512 * task::layout::kib;
constexpr unsigned heap_step_bits = 18;
constexpr l4::Word heap_start = 4 * task::layout::gib;

// The manifest says which RAM is a ramdisk's, so it is parsed in a heap that needs none from
// sigma0. That lies below the later heap, since malloc takes a gap in sbrk's memory only upwards.
alignas(l4::page_size) std::array<char, 512 * task::layout::kib> first_heap;
std::size_t first_heap_used = 0;

FrameAllocator frames;
l4::Word frame_bytes = 0;
l4::Word allocated_bytes = 0;
l4::Word claimed_ram_bytes = 0;
l4::Word heap_mapped = 0;
l4::Word heap_used = 0;

bool map_heap(l4::Word size) {
    while (heap_mapped < size) {
        const auto place = l4::Fpage::make(heap_start + heap_mapped, heap_step_bits);
        if (l4::sigma0::request(l4::sigma0::any_memory(heap_step_bits), place).is_nil()) {
            return false;
        }
        heap_mapped += place.size();
    }
    return true;
}

bool add_frames(unsigned size_bits) {
    const l4::Word total = frame_bytes + (l4::Word{1} << size_bits);
    if (!map_heap(heap_for_the_rest + total / pages_per_heap_page)) {
        return false;
    }
    const l4::Fpage block = l4::sigma0::request(l4::sigma0::any_memory(size_bits), window_fpage);
    if (block.is_nil()) {
        return false;
    }
    frame_bytes = total;
    frames.add(block);
    return true;
}

// How much of `range` the kernel calls RAM. A later descriptor overrides an earlier one.
l4::Word ram_in(task::Range range) {
    l4::Word bytes = 0;
    for (l4::Word at = range.start; at < range.end();) {
        l4::Word next = range.end();
        bool is_ram = false;
        for (const l4::MemoryDescriptor& memory : l4::kip().memory()) {
            if (memory.is_virtual() || memory.high() < at) {
                continue;
            }
            const bool covers = memory.low() <= at;
            is_ram = covers ? memory.type() == l4::MemoryType::ram : is_ram;
            next = std::min(next - 1, covers ? memory.high() : memory.low() - 1) + 1;
        }
        bytes += is_ram ? next - at : 0;
        at = next;
    }
    return bytes;
}

std::optional<l4::Fpage> take_frames(unsigned size_bits) {
    const auto block = frames.allocate(size_bits);
    allocated_bytes += block ? block->size() : 0;
    return block;
}

bool is_device_page(l4::Word page) {
    const l4::Word last = page + l4::page_size - 1;
    bool is_device = false;
    for (const l4::MemoryDescriptor& memory : l4::kip().memory()) {
        if (!memory.is_virtual() && memory.low() <= last && memory.high() >= page) {
            const bool covers = memory.low() <= page && memory.high() >= last;
            is_device = (memory.type() == l4::MemoryType::shared ||
                         memory.type() == l4::MemoryType::firmware) &&
                        (covers || is_device);
        }
    }
    return is_device;
}

} // namespace

bool is_not_ram(task::Range pages) {
    for (l4::Word page = pages.start; page < pages.end(); page += l4::page_size) {
        if (!is_device_page(page)) {
            return false;
        }
    }
    return true;
}

bool claim_device(task::Range pages) {
    return is_not_ram(pages) && claim(pages);
}

bool claim(task::Range range) {
    if (!claimable.contains(range)) {
        return false;
    }
    const l4::Word end = task::round_up(range.end(), l4::page_size);
    for (l4::Word next = range.start & ~(l4::page_size - 1); next < end;) {
        const auto block = l4::Fpage::largest(next, end - next, task::max_fpage_bits);
        if (l4::sigma0::request(block, in_window(block)).is_nil()) {
            return false;
        }
        next += block.size();
    }
    claimed_ram_bytes += ram_in(range);
    return true;
}

std::optional<l4::Fpage> allocate(unsigned size_bits) {
    for (unsigned bits = size_bits; bits >= l4::page_bits; --bits) {
        if (const auto block = take_frames(bits)) {
            return block;
        }
        if (add_frames(task::max_fpage_bits) || add_frames(bits)) {
            return take_frames(bits);
        }
    }
    return std::nullopt;
}

l4::Word free_bytes() {
    // The root task's image, its heap's first share, and pieces too small for the heap.
    constexpr l4::Word overhead = 3 * task::layout::mib;
    static const l4::Word ram = ram_in({0, window.size});
    const l4::Word unclaimed = ram - std::min(ram, claimed_ram_bytes + overhead);
    const l4::Word usable = unclaimed - unclaimed / pages_per_heap_page;
    return usable - std::min(usable, allocated_bytes);
}

void revoke(l4::Fpage block) {
    l4::unmap(in_window(block).with_rights(l4::rights::all));
}

void release(l4::Fpage block) {
    revoke(block);
    allocated_bytes -= block.size();
    frames.add(block);
}

l4::Fpage in_window(l4::Fpage block) {
    return l4::Fpage::make(window.start + block.base(), block.size_bits(), block.rights());
}

std::span<char> bytes(task::Range range) {
    return {reinterpret_cast<char*>(window.start + range.start), range.size};
}

std::span<char> bytes(l4::Fpage block) {
    return bytes(task::Range{block.base(), block.size()});
}

void* move_break(std::ptrdiff_t change) {
    if (change < 0) {
        return nullptr;
    }
    const auto size = static_cast<l4::Word>(change);
    if (heap_used == 0 && size <= first_heap.size() - first_heap_used) {
        return first_heap.data() + std::exchange(first_heap_used, first_heap_used + size);
    }
    if (!map_heap(heap_used + size)) {
        return nullptr;
    }
    const l4::Word start = heap_start + std::exchange(heap_used, heap_used + size);
    return reinterpret_cast<void*>(start);
}

} // namespace root::physical
