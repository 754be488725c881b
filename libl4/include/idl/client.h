// What generated client stubs call.
#pragma once

#include <idl/message.h>

namespace idl {

// Why a reply with this tag is not the one that the stub expected.
[[gnu::cold, gnu::noinline]] inline Error error_in(l4::Tag tag) {
    if (tag.failed()) {
        switch (l4::utcb().ipc_error().code()) {
        case l4::IpcCode::no_partner:
            return Error::server_gone;
        case l4::IpcCode::own_transfer_timeout:
        case l4::IpcCode::partner_transfer_timeout:
            return Error::transfer_fault;
        default:
            return Error::ipc_failed;
        }
    }
    const Word number = tag.label() >> 8;
    const auto error = static_cast<Error>(number);
    const bool is_exception = travels(number) && tag.label() == error_tag(error).label() &&
                              tag.untyped() == 0 && tag.typed() == 0 && !tag.propagated();
    return is_exception ? error : Error::bad_message;
}

template <unsigned Slot, std::size_t MaxBytes, bool More>
[[gnu::always_inline]] inline void receive_into(std::span<std::byte> buffer) {
    const std::size_t size = buffer.size() < MaxBytes ? buffer.size() : MaxBytes;
    touch(buffer.first(size));
    l4::utcb().set_buffer(Slot, l4::StringItem::make(buffer.data(), size, More));
}

// Accepts only what the reply should bring: a handler that calls finds its own server's buffers
// and window still open. Leaves nothing open.
template <bool Strings>
[[gnu::always_inline]] inline void call(Message& message, l4::ThreadId server,
                                        l4::Timeouts timeouts,
                                        l4::Fpage window = l4::Fpage::nil()) {
    const auto acceptor = l4::Acceptor::make(window, Strings);
    l4::utcb().accept(acceptor);
    message.exchange(server, server, timeouts);
    if (acceptor.raw != 0) {
        l4::utcb().accept(l4::Acceptor::untyped_only());
    }
}

[[gnu::always_inline]] inline Result<void> send(Message& message, l4::ThreadId to,
                                                l4::Timeouts timeouts) {
    message.exchange(to, l4::ThreadId::nil(), timeouts);
    if (message.tag().failed()) [[unlikely]] {
        return std::unexpected(error_in(message.tag()));
    }
    return {};
}

} // namespace idl
