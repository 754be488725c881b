#include "servers/root/memory/faults.h"

#include <l4/ipc.h>
#include <l4/protocols.h>

#include <cstdio>

namespace root {
namespace {

const char* describe_access(l4::Word access) {
    if ((access & l4::rights::write) != 0) {
        return "writing";
    }
    return (access & l4::rights::execute) != 0 ? "executing" : "reading";
}

const char* describe_vector(l4::Word vector) {
    switch (vector) {
    case 0:
        return "division error";
    case 1:
    case 3:
        return "breakpoint";
    case 6:
        return "invalid opcode";
    case 12:
    case 13:
        return "protection fault";
    case 14: // the kernel refused its pager's answer
        return "too many mappings for the kernel's memory";
    case 16:
    case 19:
        return "floating-point error";
    default:
        return "exception";
    }
}

// As Linux has it.
int signal_for(l4::Word vector) {
    if (vector == 0 || vector == 16 || vector == 19) {
        return SIGFPE;
    }
    if (vector == 1 || vector == 3) {
        return SIGTRAP;
    }
    return vector == 6 ? SIGILL : SIGSEGV;
}

Registers registers_in_exception() {
    using namespace l4::exception;
    Registers registers;
    auto* next = registers.values.begin();
    for (const Register each :
         {rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8, r9, r10, r11, r12, r13, r14, r15, rip}) {
        *next++ = l4::utcb().mr[each];
    }
    return registers;
}

} // namespace

bool is_page_fault(l4::Tag tag) {
    return (tag.untyped() == 2 || tag.untyped() == 3) &&
           l4::page_fault::matches(l4::Tag::make(tag.label(), 2));
}

void handle_page_fault(Supervisor& supervisor, Task& task, l4::ThreadId thread) {
    const l4::Word access = l4::page_fault::access(l4::utcb().tag());
    const l4::Word address = l4::utcb().mr[1];
    const l4::Word ip = l4::utcb().mr[2];
    const bool is_passed_on = l4::utcb().tag().untyped() == 3;
    const l4::Word sp = is_passed_on ? l4::utcb().mr[3] : 0;
    const bool over_quota = task.app != task::Id{} && task.memory.bytes_at(address).empty() &&
                            supervisor.quotas.spare_bytes(task.app) == 0;
    if (const auto item = over_quota ? std::nullopt : task.resolve_fault(address, access)) {
        l4::ipc(thread, l4::ThreadId::nil(), l4::Timeouts::zero(),
                {{l4::Tag::make(0, 0, 2).raw, item->header, item->fpage.raw}});
        return;
    }
    constexpr task::Range stack = task::layout::stack;
    const char* cause = "page fault";
    if (task::Range{stack.start / 2, stack.start / 2}.contains(address)) {
        cause = "stack overflow";
    } else if (stack.contains(address) && task.memory.bytes_at(address).empty()) {
        cause = "no memory for its stack,";
    }
    if (!task.crash) {
        std::array<char, 80> text{};
        static_cast<void>(sniprintf(text.data(), text.size(), "%s %s 0x%lx", cause,
                                    describe_access(access), address));
        task.crash = {text.data(), ip, SIGSEGV};
        if (is_passed_on) {
            l4::ipc(thread, l4::ThreadId::nil(), l4::Timeouts::zero(), l4::Registers{});
            return;
        }
    }
    // A thread that faults in the copying of a message can't trap, and faults again.
    Registers registers;
    registers.values[Registers::sp] = sp;
    registers.values[Registers::ip] = task.crash->ip;
    supervisor.end_crashed(task, &registers);
}

void handle_exception(Supervisor& supervisor, Task& task) {
    const l4::Word vector = l4::utcb().mr[l4::exception::vector];
    Registers registers = registers_in_exception();
    l4::Word& ip = registers.values[Registers::ip];
    if (!task.crash) {
        task.crash = {describe_vector(vector) + (" (vector " + std::to_string(vector) + ")"), ip,
                      signal_for(vector)};
    } else if (task.crash->signal != SIGABRT) {
        ip = task.crash->ip; // where the local pager took it from
    }
    supervisor.end_crashed(task, &registers);
}

} // namespace root
