// A server's loop. No client can stall it: it never waits to reply, nor for a page fault in a
// string. A transfer that faults fails on both sides, so the client hears of it from the kernel.
#pragma once

#include <idl/dispatch.h>
#include <idl/stagger.h>

#include <initializer_list>

namespace idl {

struct ServeOptions {
    l4::Fpage window = l4::Fpage::nil(); // where requests' fpages land
    std::span<std::byte> buffers;        // at least buffer_bytes<Interfaces...>, of any alignment
};

namespace detail {

inline constexpr std::size_t buffer_alignment = 64;

// The receive buffers lie end to end, each as large as any interface needs it, then the reply text.
struct BufferLayout {
    unsigned count = 0;
    std::size_t offsets[BufferSizes::max_buffers + 1] = {};
    std::size_t bytes = 0;

    consteval BufferLayout(std::initializer_list<BufferSizes> interfaces) {
        for (; count < BufferSizes::max_buffers; ++count) {
            std::size_t size = 0;
            for (const BufferSizes& sizes : interfaces) {
                size = sizes.requests[count] > size ? sizes.requests[count] : size;
            }
            if (size == 0) {
                break;
            }
            offsets[count + 1] = offsets[count] + size + -size % buffer_alignment;
        }
        for (const BufferSizes& sizes : interfaces) {
            const std::size_t end = offsets[count] + sizes.reply_text;
            bytes = end > bytes ? end : bytes;
        }
    }

    [[nodiscard]] constexpr bool staggered() const { return bytes > stagger_bytes; }
    [[nodiscard]] constexpr std::size_t room() const {
        return bytes + buffer_alignment + (staggered() ? stagger_bytes : 0);
    }
};

template <typename Handler, typename... Interfaces>
struct Context {
    static constexpr BufferLayout layout{Interfaces::buffer_sizes...};

    Handler& handler;
    std::byte* buffers;
    l4::Acceptor acceptor;
    l4::ThreadId caller = l4::ThreadId::nil();

    [[nodiscard]] std::byte* buffer(unsigned slot) const { return buffers + layout.offsets[slot]; }
    [[nodiscard]] char* reply_text() const { return reinterpret_cast<char*>(buffer(layout.count)); }

    // Needed before every wait, since the handler's own calls use the same registers.
    [[gnu::always_inline]] void arm() const {
        l4::Utcb& utcb = l4::utcb();
        utcb.accept(acceptor);
#pragma GCC unroll 16
        for (unsigned slot = 0; slot != layout.count; ++slot) {
            const std::size_t size = layout.offsets[slot + 1] - layout.offsets[slot];
            utcb.set_buffer(slot,
                            l4::StringItem::make(buffer(slot), size, slot + 1 < layout.count));
        }
    }

    [[nodiscard, gnu::always_inline]] l4::Timeouts timeouts() const {
        if constexpr (requires { handler.receive_timeout(); }) {
            return l4::Timeouts::make(l4::Time::zero(), handler.receive_timeout());
        } else {
            return l4::Timeouts::reply();
        }
    }
};

template <typename Handler>
void recover(Handler& handler) {
    const l4::IpcError error = l4::utcb().ipc_error();
    if (!error.in_receive_phase()) {
        return;
    }
    if (error.code() != l4::IpcCode::timeout) {
        mapping_received(handler); // items before the one that failed have taken effect
    } else if constexpr (requires { handler.timed_out(); }) {
        handler.timed_out();
    }
}

// A refusal is itself a malformed request to a server that waits for one, and two servers could
// refuse each other for ever. So the refusal of a refusal has this word, and is never answered.
inline constexpr Word last_refusal = 0x7265667573616c;

// Deals with all that no interface took, and says whether `message` now holds a reply.
template <typename Handler>
[[gnu::always_inline]] inline bool refuse(Handler& handler, l4::ThreadId caller, Message& message,
                                          Outcome outcome) {
    constexpr l4::Tag refusal = error_tag(Error::bad_message);
    constexpr l4::Tag second_refusal = l4::Tag::make(refusal.label(), 1);
    const l4::Tag tag = message.tag();
    bool reply = outcome != Outcome::malformed_oneway &&
                 (tag != second_refusal || message.word<1>() != last_refusal);

    if constexpr (requires { handler.unhandled(caller, tag); }) {
        const bool has_kernel_label = tag.raw >> 63 != 0;
        if (has_kernel_label && !tag.propagated()) {
            message.store_in_utcb();
            handler.unhandled(caller, tag);
            reply = false;
        }
    }
    if (tag.typed() != 0) {
        mapping_received(handler);
    }
    pack_error(message, Error::bad_message);
    if (tag == refusal) {
        message.set<0>(second_refusal.raw);
        message.set<1>(last_refusal);
    }
    return reply;
}

} // namespace detail

template <typename... Interfaces>
inline constexpr std::size_t buffer_bytes =
    detail::BufferLayout{Interfaces::buffer_sizes...}.room();

// Answers the requests of `Interfaces` with the methods of `handler`: see docs/extending/idl.md.
// Interfaces are tried in order, so the busiest should come first.
template <typename... Interfaces, typename Handler>
[[noreturn]] void serve(Handler& handler, ServeOptions options = {}) {
    using Context = detail::Context<Handler, Interfaces...>;
    std::span<std::byte> buffers;
    if constexpr (Context::layout.bytes != 0) {
        if (options.buffers.size() < buffer_bytes<Interfaces...>) {
            __builtin_trap();
        }
        buffers = Context::layout.staggered() ? stagger(options.buffers) : options.buffers;
        const auto address = reinterpret_cast<Word>(buffers.data());
        buffers = buffers.subspan(-address % detail::buffer_alignment, Context::layout.bytes);
        touch(buffers);
    }
    Context context{handler, buffers.data(),
                    l4::Acceptor::make(options.window, Context::layout.count != 0)};
    l4::utcb().transfer_timeouts = l4::Timeouts::zero();

    Message message;
    l4::ThreadId reply_to = l4::ThreadId::nil();
    for (;;) {
        if constexpr (requires { handler.before_wait(); }) {
            handler.before_wait();
        }
        const l4::Timeouts timeouts = context.timeouts();
        context.arm();
        context.caller = message.exchange(reply_to, l4::ThreadId::any(), timeouts);

        Outcome outcome = Outcome::unknown;
        if (message.tag().failed()) [[unlikely]] {
            detail::recover(handler);
            outcome = Outcome::no_reply;
        } else {
            (void)(((outcome = Interfaces::dispatch(context, message)) != Outcome::unknown) || ...);
        }

        if (outcome == Outcome::reply ||
            (outcome != Outcome::no_reply &&
             detail::refuse(handler, context.caller, message, outcome))) {
            reply_to = context.caller;
            if constexpr (requires { handler.turns.is_over(); }) {
                if (handler.turns.is_over()) {
                    message.exchange(reply_to, l4::ThreadId::nil(), l4::Timeouts::zero());
                    reply_to = l4::ThreadId::nil();
                    message.clear();
                }
            }
        } else {
            reply_to = l4::ThreadId::nil();
            message.clear();
        }
    }
}

} // namespace idl
