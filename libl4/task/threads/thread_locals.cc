// Where a kernel leaves the base of %fs at 0, the main thread's block appears at address 0 instead.
// That serves one thread's variables, and any number's stack canary. The price is that reading
// through a null pointer no longer ends the task.
#include "libl4/task/threads/thread_locals.h"

#include <l4/thread_pointer.h>
#include <task/memory.h>
#include <task/startup.h>
#include <task/task.h>

#include <algorithm>
#include <cstdlib>

// From program.ld.
extern "C" const struct {
    const std::byte* values;
    std::size_t value_size; // the rest are zero
    std::size_t size;
    std::size_t alignment;
} thread_locals;

// Linked only if some code checks a stack canary, as Debian's static libraries do.
extern "C" [[gnu::weak]] void check_canary() asm("__stack_chk_fail");

namespace task::runtime {
namespace {

// As on Linux.
struct ThreadBlock {
    ThreadBlock* self;
    std::uint64_t unused[4];
    std::uint64_t canary;
};

std::uint64_t canary = 0;

std::size_t variables_size() {
    return round_up(thread_locals.size, thread_locals.alignment);
}

std::size_t block_alignment() {
    return std::max(thread_locals.alignment, page_size);
}

} // namespace

std::size_t thread_block_size() {
    const bool is_needed = thread_locals.size != 0 || check_canary != nullptr;
    return is_needed ? round_up(variables_size(), page_size) + block_alignment() : 0;
}

void install_thread_block(std::span<std::byte> memory) {
    if (memory.empty()) {
        return;
    }
    const auto address =
        round_up(reinterpret_cast<l4::Word>(memory.data()) + variables_size(), block_alignment());
    auto* block = reinterpret_cast<ThreadBlock*>(address);
    *block = {.self = block, .canary = canary};
    std::copy_n(thread_locals.values, thread_locals.value_size,
                reinterpret_cast<std::byte*>(address - variables_size()));
    if (!l4::set_thread_pointer(address) && l4::myself() == main_thread()) {
        show_at_address_zero({reinterpret_cast<std::byte*>(address), page_size});
    }
}

void install_main_thread_block() {
    if (thread_block_size() == 0) {
        return;
    }
    canary = __builtin_ia32_rdtsc() << 8; // As in glibc, a zero byte stops a runaway string.
    const auto memory = allocate(thread_block_size());
    if (!memory) {
        report("no memory for its thread-local variables");
        std::abort();
    }
    install_thread_block(*memory);
}

bool check_thread_locals_are_private() {
    if (thread_locals.size == 0 || l4::kip().has_feature(l4::feature::thread_pointer)) {
        return true;
    }
    report("on this kernel, a program with thread-local variables can have only one thread");
    return false;
}

} // namespace task::runtime
