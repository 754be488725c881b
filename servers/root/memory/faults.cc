#include "servers/root/memory/faults.h"

#include <l4/ipc.h>
#include <l4/protocols.h>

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

} // namespace

void handle_page_fault(Supervisor& supervisor, Task& task, l4::ThreadId thread) {
    const l4::Word access = l4::page_fault::access(l4::utcb().tag());
    const l4::Word address = l4::utcb().mr[1];
    const l4::Word ip = l4::utcb().mr[2];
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
    supervisor.crash(task, Line{"%s crashed: %s %s 0x%lx, ip 0x%lx", task.name.c_str(), cause,
                                describe_access(access), address, ip});
}

void handle_exception(Supervisor& supervisor, Task& task) {
    const l4::Word vector = l4::utcb().mr[l4::exception::vector];
    const l4::Word ip = l4::utcb().mr[l4::exception::rip];
    supervisor.crash(task,
                     Line{"%s crashed: %s (vector %lu), ip 0x%lx", task.name.c_str(),
                          describe_vector(vector), vector, ip},
                     signal_for(vector));
}

} // namespace root
