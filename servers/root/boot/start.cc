// The root task's own runtime. It starts with no stack and nothing mapped, and has no task to ask.
#include <l4/types.h>
#include <task/constructors.h>
#include <task/task.h>

#include <cerrno>
#include <cstddef>
#include <cstdlib>

#include "servers/root/boot/boot.h"
#include "servers/root/memory/physical_memory.h"
#include "servers/root/supervision/output.h"

extern char image_start[] asm("__executable_start");
extern char image_end[] asm("_end");

// The C++ runtime's last words.
void task::report(std::string_view text) {
    root::print(console::Stream::error, root::Line{"%.*s", int(text.size()), text.data()}.text());
}

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the C library's names
extern "C" {

// Deep enough to end a chain of children that fills the task table.
alignas(16) std::byte root_stack[128 * 1024];
extern std::byte* const root_stack_top = root_stack + sizeof(root_stack);

[[gnu::naked]] void _start() {
    asm("mov root_stack_top(%rip), %rsp; xor %ebp, %ebp; call root_start");
}

[[noreturn]] void root_start() {
    // sigma0 gives a page only to the thread that first asks, so this one asks for all.
    for (const volatile char* page = image_start; page < image_end; page += l4::page_size) {
        static_cast<void>(*page);
    }
    task::run_constructors();
    root::boot();
}

void* _sbrk(std::ptrdiff_t change) {
    void* memory = root::physical::move_break(change);
    if (memory == nullptr) {
        errno = ENOMEM;
        return reinterpret_cast<void*>(-1);
    }
    return memory;
}

void abort() {
    root::give_up(root::Status::crash,
                  root::Line{"crashed: abort, ip %p", __builtin_return_address(0)});
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
