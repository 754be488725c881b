// What generated dispatchers call.
#pragma once

#include <idl/client.h>
#include <idl/message.h>

#include <optional>

namespace idl {

// A handler's method may return this in place of Result<T>, and then `deferred`, to answer later
// with the interface's reply_ function.
template <typename T>
using Deferrable = std::optional<Result<T>>;
inline constexpr std::nullopt_t deferred = std::nullopt;

enum class Outcome : std::uint8_t { reply, no_reply, unknown, malformed, malformed_oneway };

struct BufferSizes {
    static constexpr unsigned max_buffers = 16;

    std::size_t requests[max_buffers]; // for a request's first string, its second, ...
    std::size_t reply_text;            // where a reply's strings get their NULs
};

template <typename Handler>
[[gnu::always_inline]] inline void mapping_received(Handler& handler) {
    if constexpr (requires { handler.mapping_received(); }) {
        handler.mapping_received();
    }
}

[[gnu::always_inline]] inline void pack_error(Message& message, Error error) {
    message.clear();
    message.set<0>(error_tag(travels(std::to_underlying(error)) ? error : Error::input_output).raw);
}

template <typename Reply>
[[gnu::always_inline]] inline void pack_result(Message& message, char* text,
                                               const Result<typename Reply::Value>& result) {
    if (!result) [[unlikely]] {
        pack_error(message, result.error());
        return;
    }
    message.clear();
    if constexpr (std::is_void_v<typename Reply::Value>) {
        message.set<0>(l4::Tag::make(0).raw);
    } else if (const Result<void> packed = Reply::pack(message, text, *result); !packed) {
        pack_error(message, packed.error());
    }
}

template <typename Reply, bool Mapped, typename Context, typename Returned>
[[gnu::always_inline]] inline Outcome answer(Context& context, Message& message,
                                             const Returned& returned) {
    if constexpr (Mapped) {
        mapping_received(context.handler);
    }
    if constexpr (std::is_same_v<Returned, Deferrable<typename Reply::Value>>) {
        if (!returned) {
            return Outcome::no_reply;
        }
        pack_result<Reply>(message, context.reply_text(), *returned);
    } else {
        pack_result<Reply>(message, context.reply_text(), returned);
    }
    return Outcome::reply;
}

// Fails, and does not wait, if the caller is no longer waiting.
template <typename Reply>
Result<void> send_reply(l4::ThreadId caller, const Result<typename Reply::Value>& result) {
    Message message;
    char text[Reply::text_bytes + 1];
    pack_result<Reply>(message, text, result);
    return send(message, caller, l4::Timeouts::zero());
}

} // namespace idl
