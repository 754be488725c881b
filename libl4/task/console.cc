#include <protocol/console.h>
#include <task/console.h>
#include <task/task.h>

#include <algorithm>
#include <array>
#include <utility>

#include "libl4/task/runtime.h"

namespace task {
namespace {

static_assert(std::to_underlying(console::Stream::output) == protocol::stream_output &&
              std::to_underlying(console::Stream::error) == protocol::stream_error &&
              std::to_underlying(console::Stream::log) == protocol::stream_log);

protocol::Console::Client server() {
    return {{runtime::startup().console_thread}};
}

// One write if the line fits in one, so that two tasks' lines don't mix.
void write_line(console::Stream stream, std::string_view text) {
    std::array<char, protocol::max_console_bytes> line;
    std::size_t length = 0;
    for (const std::string_view part : {name(), {": "}, text, {"\n"}}) {
        for (const char character : part) {
            if (length == line.size()) {
                static_cast<void>(console::write(stream, {line.data(), std::exchange(length, 0)}));
            }
            line[length++] = character;
        }
    }
    static_cast<void>(console::write(stream, {line.data(), length}));
}

} // namespace

protocol::Result<void> console::write(Stream stream, std::span<const std::byte> bytes) {
    while (!bytes.empty()) {
        const auto piece = bytes.first(std::min(bytes.size(), protocol::max_console_bytes));
        if (const auto written = server().write(std::to_underlying(stream), piece); !written) {
            return written;
        }
        bytes = bytes.subspan(piece.size());
    }
    return {};
}

protocol::Result<std::size_t> console::read(std::span<std::byte> buffer) {
    if (buffer.empty()) {
        return 0;
    }
    const auto bytes = server().read(std::min(buffer.size(), protocol::max_console_bytes), buffer);
    if (!bytes) {
        return std::unexpected(bytes.error());
    }
    return bytes->size();
}

void log(std::string_view text) {
    write_line(console::Stream::log, text);
}

void report(std::string_view text) {
    write_line(console::Stream::error, text);
}

} // namespace task
