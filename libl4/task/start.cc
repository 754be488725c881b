// A task's first and last instructions.
#include <l4/utcb.h>
#include <protocol/task.h>
#include <task/constructors.h>
#include <task/family.h>
#include <task/guard.h>
#include <task/memory.h>
#include <task/task.h>
#include <task/version_note.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "libl4/task/runtime.h"
#include "libl4/task/threads/thread_locals.h"

extern "C" int program_main(int argc, char** argv, char** envp) asm("main");

namespace task::runtime {
namespace {

alignas(4) [[gnu::used, gnu::section(".note.baklava.version")]] const VersionNote version_note;

l4::Word aborted_at = 0;

void make_image_present() {
    for (const Range segment : startup().segments) {
        make_present(segment);
    }
    make_present(layout::first_stack);
    make_present(startup().keepsake);
    make_present({layout::texts.start, startup().input.end() - layout::texts.start});

    // One touch maps a whole block, and the blocks of a device are as large as they can be.
    const Range device = startup().device_memory;
    const l4::Word end = round_up(device.end(), l4::page_size);
    for (l4::Word next = device.start; next < end;) {
        make_present({next, 1});
        next += l4::Fpage::largest(next, end - next, max_fpage_bits).size();
    }
}

} // namespace

void crash() {
    static_cast<void>(protocol::Task::Client{root()}.abort(aborted_at));
    asm volatile("hlt"); // an invalid opcode would stop Pistachio
    __builtin_trap();
}

extern "C" [[noreturn, gnu::used]] void task_start() {
    l4::utcb().exception_handler = root();
    make_image_present();
    start_local_pager();
    install_main_thread_block();

    // One array holds argv and then environ, each ended by a null.
    const Range strings = startup().strings;
    char* text = reinterpret_cast<char*>(strings.start);
    const auto count = static_cast<std::size_t>(std::count(text, text + strings.size, '\0'));
    const std::size_t argument_count = startup().argument_count;
    auto** words = static_cast<char**>(__builtin_alloca((count + 2) * sizeof(char*)));
    std::fill_n(words, count + 2, nullptr);
    for (std::size_t i = 0; i < count; ++i, text += std::strlen(text) + 1) {
        words[i < argument_count ? i : i + 1] = text;
    }
    environ = words + argument_count + 1;

    std::atexit(run_destructors);
    run_constructors();
    std::exit(program_main(static_cast<int>(argument_count), words, environ));
}

} // namespace task::runtime

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the C library's names
extern "C" {

[[gnu::naked]] void _start() {
    asm("xor %ebp, %ebp; and $-16, %rsp; call task_start");
}

// Defined only in a program that uses mmap.
[[gnu::weak]] void task_before_exit();

void _exit(int status) {
    const task::Guard guard; // so that no other thread ends in the middle of a write
    if (task_before_exit != nullptr) {
        task_before_exit();
    }
    static_cast<void>(protocol::Task::Client{task::runtime::root()}.exit(l4::Word(status)));
    __builtin_trap();
}

// In place of newlib's, so that the crash report names the caller.
void abort() {
    task::runtime::aborted_at = reinterpret_cast<l4::Word>(__builtin_return_address(0));
    std::raise(SIGABRT);
    task::runtime::crash();
}

pid_t _getpid() {
    return task::family::process_of(task::self());
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
