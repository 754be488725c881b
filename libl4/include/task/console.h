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

// Waits for at least one byte. The bytes are raw: no echo, no line editing, and the end of input is
// the byte 0x04, which is always the last of its read.
[[nodiscard]] protocol::Result<std::size_t> read(std::span<std::byte> buffer);

} // namespace task::console
