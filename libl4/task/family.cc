#include <protocol/family.h>
#include <task/family.h>

#include "libl4/task/runtime.h"

namespace task::family {

void await_bell(std::uint64_t seen, std::optional<std::uint64_t> microseconds) {
    const l4::Time limit = microseconds ? l4::Time::period(*microseconds) : l4::Time::never();
    const auto timeouts = l4::Timeouts::make(l4::Time::never(), limit);
    if (!protocol::Family::Client{runtime::root(), timeouts}.await_bell(seen)) {
        // Any call withdraws the last, whose late answer could be taken for another message.
        static_cast<void>(protocol::Family::Client{runtime::root()}.await_bell(seen - 1));
    }
}

protocol::Result<bool> send_signal(int whom, int signal) {
    return protocol::Family::Client{runtime::root()}.send_signal(whom, l4::Word(signal));
}

void die_of(int signal) {
    static_cast<void>(protocol::Family::Client{runtime::root()}.die_of(l4::Word(signal)));
    __builtin_trap();
}

} // namespace task::family
