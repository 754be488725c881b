#include "libfs/server/alarm.h"

#include <l4/ipc.h>
#include <protocol/server.h>
#include <task/task.h>
#include <task/thread.h>

namespace fs {

Result<void> Alarm::start(std::int64_t nanoseconds) {
    constexpr std::size_t stack_size = 16 << 10;
    if (thread_ == l4::ThreadId::nil()) {
        task::Thread thread = TRY(task::Thread::start(run, this, stack_size));
        thread_ = thread.id();
        thread.detach();
    }
    delay_ = nanoseconds;
    set_ = true;
    // This can't block for long: while the alarm isn't set, its thread does nothing but receive.
    l4::send(thread_);
    return {};
}

bool Alarm::acknowledge(l4::ThreadId sender) {
    return sender.is_local() && l4::utcb_of(sender).global_id == thread_ &&
           std::exchange(set_, false);
}

void Alarm::run(void* self) {
    for (;;) {
        l4::receive(task::main_thread());
        task::sleep(static_cast<const Alarm*>(self)->delay_);
        static_cast<void>(protocol::Server::Client{task::main_thread()}.wake());
    }
}

} // namespace fs
