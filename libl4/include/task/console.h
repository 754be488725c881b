// The console server's streams.
#pragma once

#include <protocol/errors.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace task::console {

enum class Stream : std::uint8_t { output, error, log };

// Writes all of `bytes`.
protocol::Result<void> write(Stream stream, std::span<const std::byte> bytes);

inline protocol::Result<void> write(Stream stream, std::string_view text) {
    return write(stream, std::as_bytes(std::span{text}));
}

// Waits for at least one byte, or gives 0 once the input has ended. The bytes are raw: no echo and
// no line editing. At a terminal, Ctrl-D is the byte 0x04.
[[nodiscard]] protocol::Result<std::size_t> read(std::span<std::byte> buffer);

} // namespace task::console
