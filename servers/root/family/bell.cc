#include "servers/root/family/bell.h"

#include <l4/processor_time.h>
#include <protocol/family.h>

#include <bit>
#include <utility>

namespace root {

namespace family = task::family;

family::Mailbox* mailbox_of(const Task& task) {
    return reinterpret_cast<family::Mailbox*>(task.memory.bytes_at(family::mailbox_address).data());
}

void ring(Task& task) {
    if (!task.running()) {
        return;
    }
    ++mailbox_of(task)->bell;
    for (l4::Word rest = std::exchange(task.sleepers, 0); rest != 0; rest &= rest - 1) {
        const l4::ThreadId thread{task::thread_of(task.id, unsigned(std::countr_zero(rest)))};
        static_cast<void>(protocol::Family::reply_await_bell(thread, {}));
    }
}

bool post_signal(Task& task, int signal, task::Id sender) {
    if (!task.running()) {
        return false;
    }
    family::Mailbox& mailbox = *mailbox_of(task);
    const l4::Word bit = family::bit_of(signal);
    if (signal == SIGKILL || (mailbox.caught & bit) == 0) {
        return signal == SIGKILL || ((mailbox.ignored | family::harmless_signals) & bit) == 0;
    }
    mailbox.senders[std::size_t(signal)] = family::process_of(sender);
    mailbox.pending |= bit;
    ring(task);
    return false;
}

void pass_time_on(const Task& child, Task& parent) {
    if (const auto time = l4::processor_time({child.id.raw}); time && parent.running()) {
        mailbox_of(parent)->childrens_time += time->space + mailbox_of(child)->childrens_time;
    }
}

} // namespace root
