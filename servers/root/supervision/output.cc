#include "servers/root/supervision/output.h"

#include <l4/ipc.h>
#include <protocol/console.h>
#include <task/serial.h>

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <utility>

#include "servers/root/machine/pc.h"

namespace root {
namespace {

constexpr std::string_view prefix = "root: ";
constexpr l4::Time console_patience = l4::Time::period(2'000'000);

// Until the manifest says otherwise: a host that isn't told of the end waits for its time-out.
bool framing = true;
l4::ThreadId console_thread;

} // namespace

Line::Line(const char* format, ...) {
    length_ = prefix.copy(text_.data(), capacity);
    std::va_list arguments;
    va_start(arguments, format);
    const int wanted = vsniprintf(&text_[length_], capacity - length_, format, arguments);
    va_end(arguments);
    length_ = std::min(length_ + static_cast<std::size_t>(std::max(wanted, 0)), capacity - 1);
    text_[length_++] = '\n';
}

std::string_view Line::message() const {
    return text().substr(prefix.size(), length_ - prefix.size() - 1);
}

void set_framing(bool framed) {
    framing = framed;
}

bool has_host() {
    return framing;
}

void set_console(l4::ThreadId console) {
    console_thread = console;
}

void announce_ramdisk(l4::Word address) {
    task::SerialPort{framing}.announce_ramdisk(address);
}

void print(task::console::Stream stream, std::string_view text) {
    const auto bytes = std::as_bytes(std::span{text});
    const protocol::Console::Client console{console_thread,
                                            l4::Timeouts::make(console_patience, console_patience)};
    if (console_thread.is_nil() || !console.write(std::to_underlying(stream), bytes)) {
        task::SerialPort{framing}.write(stream, bytes);
        if (stream != task::console::Stream::log) {
            this_pc::show(text);
        }
    }
}

void end_run(Status status, bool clean) {
    print(task::console::Stream::log, Line{"halted with status %d", int(status)}.text());
    task::SerialPort{framing}.end_run(std::to_underlying(status), clean);
    if (!framing) {
        if (status == Status::success && clean) {
            this_pc::power_off();
        }
        print(task::console::Stream::error,
              Line{clean ? "it is now safe to switch off"
                         : "stopped without a clean shutdown; you can switch off"}
                  .text());
    }
    for (;;) {
        l4::sleep(l4::Time::never());
    }
}

void give_up(Status status, const Line& reason) {
    print(task::console::Stream::error, reason.text());
    end_run(status, false);
}

} // namespace root
