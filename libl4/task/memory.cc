// The task picks the addresses, in its heap and its arena; the root task puts memory there.
//
// start.cc needs this file, which is what makes its malloc lock win over newlib's empty one.
#include <l4/syscalls.h>
#include <protocol/memory.h>
#include <task/memory.h>
#include <task/pager.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstdlib>
#include <utility>

#include "libl4/task/lock.h"
#include "libl4/task/runtime.h"

namespace task {
namespace {

// A used part of the arena, in a list by address. An unused page lies between any two.
struct Reservation {
    Range range;
    Reservation* next;
};

struct Arena {
    Range range;
    Reservation* reservations = nullptr;
};

runtime::Lock memory_lock;
Arena own_arena{layout::arena};
Arena shared_arena{layout::shared};
std::uint64_t heap_used = 0;
std::uint64_t heap_backed = 0;

protocol::Result<void> back(Range range) {
    const auto result = protocol::Memory::Client{runtime::root()}.allocate(range.start, range.size);
    if (result) {
        runtime::make_present(range);
    }
    return result;
}

void give_back(Range range) {
    static_cast<void>(protocol::Memory::Client{runtime::root()}.release(range.start, range.size));
}

bool resize_heap(std::uint64_t size) {
    constexpr std::uint64_t step = 64 * layout::kib;
    constexpr std::uint64_t slack = 4 * layout::mib; // kept, so that malloc and free rarely call
    const Range heap = runtime::startup().heap;
    if (size > heap_backed) {
        const std::uint64_t backed = round_up(size, step);
        if (!back({heap.start + heap_backed, backed - heap_backed})) {
            return false;
        }
        heap_backed = backed;
        return true;
    }
    // No block of the root task's spans such a boundary.
    const auto kept = round_up(heap.start + size + slack, max_fpage_size) - heap.start;
    if (kept < heap_backed) {
        give_back({heap.start + kept, heap_backed - kept});
        heap_backed = kept;
    }
    return true;
}

std::span<std::byte> reserve_in(Arena& arena, std::size_t size) {
    if (size == 0 || size > arena.range.size) {
        return {};
    }
    const std::uint64_t alignment = std::clamp(std::bit_ceil(size), page_size, max_fpage_size);
    Range range{arena.range.start, round_up(size, page_size)};

    const runtime::Locked locked{memory_lock};
    Reservation** link = &arena.reservations;
    for (; *link != nullptr && (*link)->range.start <= range.end(); link = &(*link)->next) {
        range.start = round_up((*link)->range.end() + page_size, alignment);
    }
    if (!arena.range.contains(range)) {
        return {};
    }
    auto* reservation = static_cast<Reservation*>(std::malloc(sizeof(Reservation)));
    if (reservation == nullptr) {
        return {};
    }
    *reservation = {range, *link};
    *link = reservation;
    return runtime::bytes_of(range);
}

} // namespace

void runtime::make_present(Range range) {
    for (auto page = range.start; page < range.end(); page = (page | (page_size - 1)) + 1) {
        static_cast<void>(*reinterpret_cast<const volatile char*>(page));
    }
}

std::span<std::byte> reserve(std::size_t size) {
    return reserve_in(own_arena, size);
}

std::span<std::byte> reserve_shared(std::size_t size) {
    return reserve_in(shared_arena, size);
}

protocol::Result<std::span<std::byte>> allocate(std::size_t size) {
    const std::span<std::byte> memory = reserve(size);
    if (memory.empty() && size != 0) {
        return std::unexpected(protocol::Error::no_memory);
    }
    if (!memory.empty()) {
        const auto backed = back({reinterpret_cast<l4::Word>(memory.data()), memory.size()});
        if (!backed) {
            release(memory);
            return std::unexpected(backed.error());
        }
    }
    return memory;
}

protocol::Result<MemoryUsage> memory_usage(std::uint64_t slot) {
    const auto usage = protocol::Memory::Client{runtime::root()}.usage(slot);
    if (!usage) {
        return std::unexpected(usage.error());
    }
    return MemoryUsage{usage->free, usage->room, usage->root_heap};
}

protocol::Result<std::size_t> kernel_pages_in_use() {
    return protocol::Memory::Client{runtime::root()}.kernel_usage();
}

bool commit(std::span<std::byte> pages) {
    return back({reinterpret_cast<l4::Word>(pages.data()), pages.size()}).has_value();
}

void release(std::span<std::byte> memory) {
    const runtime::Locked locked{memory_lock};
    const bool is_shared = layout::shared.contains(reinterpret_cast<l4::Word>(memory.data()));
    Arena& arena = is_shared ? shared_arena : own_arena;
    for (Reservation** link = &arena.reservations; *link != nullptr; link = &(*link)->next) {
        Reservation* reservation = *link;
        const Range range = reservation->range;
        if (range.start != reinterpret_cast<l4::Word>(memory.data())) {
            continue;
        }
        if (!is_shared) {
            give_back(range);
        }
        // A reservation may hold pages of other tasks, which the root task knows nothing of.
        for (l4::Word next = range.start; next < range.end();) {
            const auto part = l4::Fpage::largest(next, range.end() - next, max_fpage_bits);
            l4::flush(part.with_rights(l4::rights::all));
            next += part.size();
        }
        *link = reservation->next;
        std::free(reservation);
        return;
    }
}

std::span<std::byte> device_memory() {
    return runtime::bytes_of(runtime::startup().device_memory);
}

} // namespace task

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the C library's names
extern "C" {

void* _sbrk(std::ptrdiff_t change) {
    const task::runtime::Locked locked{task::memory_lock};
    const task::Range heap = task::runtime::startup().heap;
    const std::uint64_t size = task::heap_used + static_cast<std::uint64_t>(change);
    if (size > heap.size || !task::resize_heap(size)) {
        errno = ENOMEM;
        return reinterpret_cast<void*>(-1);
    }
    return reinterpret_cast<void*>(heap.start + std::exchange(task::heap_used, size));
}

void __malloc_lock(_reent* /*context*/) {
    task::memory_lock.lock();
}

void __malloc_unlock(_reent* /*context*/) {
    task::memory_lock.unlock();
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
