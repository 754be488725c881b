// What Ctrl-C does: idl/console.idl.
#pragma once

#include <protocol/console.h>
#include <task/id.h>

namespace console {

class InterruptKey {
public:
    static constexpr std::byte code{0x03};

    [[nodiscard]] l4::Word use() const { return use_; }
    [[nodiscard]] l4::Word interruptions() const { return interruptions_; }
    // From a press until the owner has acted on it.
    [[nodiscard]] bool holds_input() const { return is_acting_ || untold_ != 0; }

    protocol::Result<void> set_use(l4::ThreadId caller, l4::Word use) {
        owner_ = owner_ == task::Id{} ? task::id_of(caller.raw) : owner_;
        if (task::id_of(caller.raw) != owner_) {
            return std::unexpected(protocol::Error::access_denied);
        }
        if (use > protocol::key_ends_run) {
            return std::unexpected(protocol::Error::invalid_argument);
        }
        use_ = use;
        in_a_row_ = untold_ = 0;
        is_acting_ = is_acting_ && use != protocol::key_ends_run;
        return {};
    }

    protocol::Result<void> await(l4::ThreadId caller) {
        if (task::id_of(caller.raw) != owner_) {
            return std::unexpected(protocol::Error::access_denied);
        }
        waiter_ = caller;
        is_acting_ = false;
        tell();
        return {};
    }

    void note_press() {
        ++interruptions_;
        untold_ = ++in_a_row_;
        tell();
    }

    void note_other_key() { in_a_row_ = 0; }

private:
    void tell() {
        if (untold_ == 0 || waiter_.is_nil()) {
            return;
        }
        is_acting_ = bool(protocol::Console::reply_await_interrupt_key(waiter_, untold_));
        use_ = is_acting_ ? use_ : protocol::key_ends_run; // else the owner has died
        waiter_ = l4::ThreadId::nil();
        untold_ = 0;
    }

    task::Id owner_{};
    l4::ThreadId waiter_ = l4::ThreadId::nil();
    l4::Word use_ = protocol::key_is_input;
    l4::Word interruptions_ = 0;
    l4::Word in_a_row_ = 0;
    l4::Word untold_ = 0; // the latest press's `in_a_row_`, while the owner hasn't heard of it
    bool is_acting_ = false;
};

} // namespace console
