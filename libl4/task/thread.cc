#include <l4/syscalls.h>
#include <protocol/task.h>
#include <task/memory.h>
#include <task/thread.h>

#include <algorithm>

#include "libl4/task/runtime.h"
#include "libl4/task/threads/state.h"
#include "libl4/task/threads/thread_locals.h"

namespace task {
namespace {

// Ends a Thread's memory, after its stack and its block. Whichever of the thread and its joiner
// comes to `meeting` second finds the other's mark there: `finished`, or the joiner's ID.
struct Control {
    static constexpr l4::Word finished = ~l4::Word{0};

    void (*function)(void*);
    void* argument;
    l4::Word meeting;
    std::span<std::byte> block;
};

Control& control_of(std::span<std::byte> stack) {
    return *reinterpret_cast<Control*>(stack.last(sizeof(Control)).data());
}

// The kernel sets only ip and sp, so the entry and its argument wait on the stack.
[[gnu::naked]] void enter_thread() {
    asm(".cfi_undefined rip; pop %rax; pop %rdi; xor %ebp, %ebp; call *%rax");
}

[[noreturn]] void run_thread(void* argument) {
    Control& control = *static_cast<Control*>(argument);
    runtime::adopt_thread();
    runtime::install_thread_block(control.block);
    control.function(control.argument);
    const l4::ThreadId joiner{
        __atomic_exchange_n(&control.meeting, Control::finished, __ATOMIC_ACQ_REL)};
    l4::ipc(joiner, l4::myself(), l4::Timeouts::never(), l4::Registers{});
    for (;;) {
        l4::sleep(l4::Time::never());
    }
}

} // namespace

protocol::Result<l4::ThreadId> runtime::start_thread(void (*entry)(void*), void* argument,
                                                     std::span<std::byte> stack) {
    const l4::Word top = (reinterpret_cast<l4::Word>(stack.data()) + stack.size()) & ~l4::Word{15};
    auto* frame = reinterpret_cast<l4::Word*>(top) - 2;
    frame[0] = reinterpret_cast<l4::Word>(entry);
    frame[1] = reinterpret_cast<l4::Word>(argument);
    const auto thread = protocol::Task::Client{root()}.start_thread(
        reinterpret_cast<l4::Word>(enter_thread), reinterpret_cast<l4::Word>(frame));
    if (!thread) {
        return std::unexpected(thread.error());
    }
    return l4::ThreadId{*thread};
}

protocol::Result<Thread> Thread::start(void (*function)(void*), void* argument,
                                       std::size_t stack_size) {
    if (!runtime::check_thread_locals_are_private()) {
        return std::unexpected(protocol::Error::not_supported);
    }
    stack_size = round_up(std::max(stack_size, page_size), page_size);
    const std::size_t block_size = runtime::thread_block_size();
    const auto stack = allocate(stack_size + block_size + sizeof(Control));
    if (!stack) {
        return std::unexpected(stack.error());
    }
    Control& control = control_of(*stack);
    control = {function, argument, 0, stack->subspan(stack_size, block_size)};
    runtime::share_library();
    const auto thread = runtime::start_thread(run_thread, &control, stack->first(stack_size));
    if (!thread) {
        release(*stack);
        return std::unexpected(thread.error());
    }
    return Thread{*thread, *stack};
}

Thread::~Thread() {
    if (stack_.empty()) {
        return;
    }
    l4::Word& meeting = control_of(stack_).meeting;
    if (__atomic_exchange_n(&meeting, l4::myself().raw, __ATOMIC_ACQ_REL) != Control::finished) {
        while (__atomic_load_n(&meeting, __ATOMIC_ACQUIRE) != Control::finished) {
            l4::receive(id_);
        }
    }
    static_cast<void>(protocol::Task::Client{runtime::root()}.end_thread(id_.raw));
    release(stack_);
}

} // namespace task
