// The root task's own messages. They go through the console, or straight to the serial port and
// the screen if there is no console or it doesn't answer in time. These functions block, so the
// service thread uses them only before any task runs, and to end the run.
#pragma once

#include <l4/types.h>
#include <task/console.h>

#include <array>
#include <cstdint>
#include <string_view>

namespace root {

enum class Status : std::uint8_t { success = 0, failure = 1, crash = 3 };

// "root: ", formatted text and a newline. It needs no heap.
class Line {
public:
    static constexpr std::size_t capacity = 1024;

    [[gnu::format(printf, 2, 3)]] explicit Line(const char* format, ...);

    [[nodiscard]] std::string_view text() const { return {text_.data(), length_}; }
    [[nodiscard]] std::string_view message() const; // only the formatted text

private:
    std::array<char, capacity> text_;
    std::size_t length_ = 0;
};

void set_framing(bool framed);
[[nodiscard]] bool has_host();
void set_console(l4::ThreadId console);

// Tells a host where the next ramdisk of the manifest is.
void announce_ramdisk(l4::Word address);

void print(task::console::Stream stream, std::string_view text);

// A PC is switched off after a success. After a failure it stays on, for its screen to be read.
[[noreturn]] void end_run(Status status, bool clean);

// Prints `reason` on stderr, and ends the run as not clean.
[[noreturn]] void give_up(Status status, const Line& reason);

} // namespace root
