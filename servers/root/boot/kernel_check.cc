#include "servers/root/boot/kernel_check.h"

#include <l4/syscalls.h>

#include <array>

#include "servers/root/tasks/own_thread.h"

namespace root {
namespace {

constexpr l4::Word probe_priority = 255;
constexpr l4::Word own_pattern = 0x1111'2222'3333'4444;
constexpr l4::Registers answer{{l4::Tag::make(0, 7).raw, 0xA1, 0xB2, 0xC3, 0xD4, 0xE5, 0xF6, 0x17}};

// Orders to the probe thread, as labels. It answers each, then waits for the next.
enum Order : std::uint8_t { just_answer = 1, change_sse_register, wait_for_sigma0_only };

std::array<std::byte, 4096> probe_stack;

// The compiler uses no SSE register here, so one keeps its value between these two.
void set_sse_register(l4::Word value) {
    asm volatile("movq %0, %%xmm7" : : "r"(value));
}

l4::Word sse_register() {
    l4::Word value = 0;
    asm volatile("movq %%xmm7, %0" : "=r"(value));
    return value;
}

[[noreturn]] void probe() {
    static std::array<char, 8> buffer;
    l4::utcb().accept(l4::Acceptor::strings_only());
    l4::utcb().set_buffer(0, l4::StringItem::make(buffer.data(), buffer.size()));
    l4::Word order = l4::wait().tag.label();
    for (;;) {
        if (order == change_sse_register) {
            set_sse_register(~own_pattern);
        }
        const auto next =
            order == wait_for_sigma0_only ? l4::kip().sigma0_id() : l4::ThreadId::any();
        order =
            l4::ipc(l4::kip().root_task_id(), next, l4::Timeouts::never(), answer).tag().label();
    }
}

l4::Registers ask(Order order, l4::Timeouts timeouts = l4::Timeouts::never()) {
    return l4::call(id_of(OwnThread::probe), {{l4::Tag::make(order).raw}}, timeouts);
}

bool shares_sse_registers() {
    set_sse_register(own_pattern);
    ask(change_sse_register);
    return sse_register() != own_pattern;
}

// A string forces the call down the slow path, and the answer may take the fast one.
bool garbles_answers() {
    const auto string = l4::StringItem::make("probe", 5);
    const l4::Registers got =
        l4::call(id_of(OwnThread::probe),
                 {{l4::Tag::make(just_answer, 0, 2).raw, string.header, string.address}});
    return std::to_array(got.mr) != std::to_array(answer.mr);
}

// Leaves the probe thread deaf, if the kernel is sound.
bool ignores_closed_wait() {
    ask(wait_for_sigma0_only);
    return !ask(just_answer, l4::Timeouts::reply()).tag().failed();
}

} // namespace

const char* find_kernel_fault() {
    if (!start_own_thread(OwnThread::probe, "root/probe", probe, probe_stack, probe_priority)) {
        return "it would not start a thread";
    }
    const char* fault = nullptr;
    const bool shared_sse = shares_sse_registers();
    if (garbles_answers() || ignores_closed_wait()) {
        fault = shared_sse ? "it has the faulty IPC fast path, and shared SSE registers"
                           : "it has the faulty IPC fast path, which garbles and misdelivers "
                             "messages; build it without the fast path";
    } else if (shared_sse) {
        fault = "it has shared SSE registers: one thread sees and changes another's";
    }
    static_cast<void>(l4::delete_thread(id_of(OwnThread::probe)));
    return fault;
}

} // namespace root
