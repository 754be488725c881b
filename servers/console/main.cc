// The console server: the serial port and, on a PC, the screen and the keyboard, for every task.
// The log goes to the serial port alone.
//
// Input comes by interrupt into a queue. A reader waits, unanswered, until there is something for
// it. A host that frames sends only as much as it was asked for, so its request to stop never waits
// behind input that nobody reads. Without framing, the port is left unread while the queue is full.
#include <idl/serve.h>
#include <idl/turns.h>
#include <l4/kip.h>
#include <l4/protocols.h>
#include <protocol/console.h>
#include <protocol/family.h>
#include <protocol/stack.h>
#include <task/serial.h>
#include <task/startup.h>
#include <task/task.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>
#include <vector>

#include "servers/console/display.h"
#include "servers/console/interrupt_key.h"
#include "servers/console/keyboard.h"

namespace {

using protocol::Error;
using task::SerialPort;

// What may follow the host's escape, beside another.
constexpr std::byte end_of_input{'d'};
constexpr std::byte stop_request{'s'};

constexpr auto serial_interrupt = l4::ThreadId::interrupt(SerialPort::interrupt_line);
constexpr auto keyboard_interrupt = l4::ThreadId::interrupt(console::Keyboard::interrupt_line);

// The root task takes calls at once, except at a run's end, when it may be calling the console.
constexpr auto root_patience = l4::Timeouts::make(l4::Time::period(100'000), l4::Time::never());

// Many laptops tell how the keyboard's line is triggered only in ACPI's byte code, and then its
// interrupts come late or never.
constexpr l4::Word microseconds_between_looks = 10'000;

std::string_view as_text(std::span<const std::byte> bytes) {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Whoever can type can do all that the shell can. A user's program has a path for its type.
bool is_usb_keyboard(task::Id sender) {
    static std::array<char, protocol::max_task_name + 1> name;
    static std::array<char, protocol::max_stack_text + 1> type;
    const l4::Word index = task::slot_of(sender.raw) - task::own_startup().server_slots.start;
    const auto server =
        protocol::Stack::Client{l4::kip().root_task_id(), root_patience}.server(index, name, type);
    return server && server->record.thread == sender.raw && server->type == "usb-keyboard";
}

class Console {
public:
    idl::Turns turns;

    explicit Console(std::span<char*> arguments)
        : framed_(std::ranges::find(arguments, std::string_view{"framed=1"}) != arguments.end()),
          port_(framed_) {
        for (const std::string_view argument : arguments) {
            if (const std::string_view key = "screen="; argument.starts_with(key)) {
                display_ =
                    console::Display::open(argument.substr(key.size()), as_text(task::input()));
            } else if (argument == "keyboard=1") {
                keyboard_ = console::Keyboard::open();
                if (display_ && !keyboard_ && console::Keyboard::has_controller()) {
                    display_->write("console: the PS/2 controller does not answer\n");
                }
            }
        }
        input_.reserve(protocol::max_console_bytes);
        port_.open();
        take_keys();
        pump();
        port_.announce_listening();
    }

    protocol::Result<void> write(l4::ThreadId /*caller*/, l4::Word stream,
                                 std::span<const std::byte> bytes) {
        if (stream > protocol::stream_log) {
            return std::unexpected(Error::invalid_argument);
        }
        port_.write(static_cast<task::console::Stream>(stream), bytes);
        if (display_ && stream != protocol::stream_log) {
            display_->write(as_text(bytes));
        }
        return {};
    }

    idl::Deferrable<std::span<const std::byte>> read(l4::ThreadId caller, l4::Word length) {
        if (length == 0) {
            return std::unexpected(Error::invalid_argument);
        }
        want_input(caller);
        readers_.push_back({caller, length});
        pump();
        return idl::deferred;
    }

    idl::Deferrable<protocol::Console::TryReadReply> try_read(l4::ThreadId caller,
                                                              l4::Word length) {
        want_input(caller);
        if (!is_ready()) {
            std::erase_if(watchers_, [caller](task::Id other) { // or a dead one in its slot
                return task::slot_of(other.raw) == task::slot_of(caller.raw);
            });
            watchers_.push_back(task::id_of(caller.raw));
            return protocol::Console::TryReadReply{0, key_.interruptions(), {}};
        }
        const auto bytes = std::span{input_}.first(std::min(length, input_.size()));
        const protocol::Console::TryReadReply reply{1, key_.interruptions(), bytes};
        if (protocol::Console::reply_try_read(caller, reply)) {
            consume(bytes.size());
            pump();
        }
        return idl::deferred;
    }

    protocol::Result<void> use_interrupt_key(l4::ThreadId caller, l4::Word use) {
        const auto changed = key_.set_use(caller, use);
        if (changed) {
            want_input(caller);
            const auto found = std::ranges::find(input_, console::InterruptKey::code);
            if (found != input_.end() && use == protocol::key_interrupts) {
                press(static_cast<std::size_t>(found - input_.begin()) + 1);
            }
            pump();
        }
        return changed;
    }

    idl::Deferrable<l4::Word> await_interrupt_key(l4::ThreadId caller) {
        if (const auto waits = key_.await(caller); !waits) {
            return std::unexpected(waits.error());
        }
        pump();
        return idl::deferred;
    }

    protocol::Result<l4::Word> press_keys(l4::ThreadId caller, std::span<const std::byte> codes) {
        if (const task::Id sender = task::id_of(caller.raw); sender != usb_keyboard_) {
            if (!is_usb_keyboard(sender)) {
                return std::unexpected(Error::access_denied);
            }
            usb_keyboard_ = sender;
            usb_keys_.release_all(); // that its predecessor held
        }
        for (const std::byte code : codes) {
            for (const char byte : usb_keys_.translate(std::to_integer<std::uint8_t>(code))) {
                queue(static_cast<std::byte>(byte));
            }
        }
        pump();
        return (usb_keys_.num_lock() ? 1 : 0) | (usb_keys_.caps_lock() ? 2 : 0);
    }

    void unhandled(l4::ThreadId sender, l4::Tag /*tag*/) {
        if (sender == keyboard_interrupt) {
            take_keys();
        }
        if (sender == serial_interrupt || sender == keyboard_interrupt) {
            pump();
            l4::ipc(sender, l4::ThreadId::nil(), l4::Timeouts::never(), l4::Registers{});
        }
    }

    [[nodiscard]] l4::Time receive_timeout() const {
        if (!keyboard_) {
            return l4::Time::never();
        }
        const l4::Word now = l4::system_clock();
        return now < next_look_ ? l4::Time::period(next_look_ - now) : l4::Time::zero();
    }

    void timed_out() {
        next_look_ = l4::system_clock() + microseconds_between_looks;
        take_keys();
        pump();
    }

private:
    struct Reader {
        l4::ThreadId thread;
        std::size_t length;
    };

    [[nodiscard]] bool is_ready() const {
        return !key_.holds_input() && (ended_ || !input_.empty());
    }

    void want_input(l4::ThreadId caller) {
        // A thread has one call at a time, so an earlier entry under its number is a dead one.
        // That also bounds the list.
        std::erase_if(readers_, [caller](const Reader& reader) {
            return reader.thread.number() == caller.number();
        });
        if (!std::exchange(input_wanted_, true)) {
            offer(protocol::max_console_bytes);
        }
    }

    void ring_watchers() {
        const protocol::Family::Client root{l4::kip().root_task_id(), root_patience};
        for (const task::Id watcher : std::exchange(watchers_, {})) {
            static_cast<void>(root.ring_bell(watcher.raw));
        }
    }

    // Leaves the port empty or its interrupt off, so that the next byte makes an edge on the line.
    void pump() {
        for (fill(); is_ready() && !readers_.empty(); fill()) {
            serve(readers_.front());
            readers_.erase(readers_.begin());
        }
        if (is_ready()) {
            ring_watchers();
        }
        if (listening_ != reads_port()) {
            listening_ = reads_port();
            SerialPort::interrupt_on_input(listening_);
        }
    }

    // A keyboard cannot be held back, so what doesn't fit is lost.
    void take_keys() {
        for (const char byte : keyboard_ ? keyboard_->read() : "") {
            queue(static_cast<std::byte>(byte));
        }
    }

    // A host sends Ctrl-C whether there is room or not.
    void queue(std::byte byte) {
        const bool is_key = byte == console::InterruptKey::code;
        if (is_key && full()) {
            consume(input_.size());
        }
        if (!full()) {
            input_.push_back(byte);
        }
        if (!is_key) {
            key_.note_other_key();
        } else if (key_.use() == protocol::key_interrupts) {
            press(input_.size());
        } else if (key_.use() == protocol::key_ends_run) {
            end_run(1);
        }
    }

    void press(std::size_t dropped) {
        consume(dropped);
        key_.note_press();
    }

    static void end_run(l4::Word status) {
        static_cast<void>(protocol::Stack::Client{l4::kip().root_task_id()}.power_off(status));
    }

    void fill() {
        while (reads_port()) {
            const std::optional<std::byte> byte = port_.read();
            if (!byte) {
                return;
            }
            receive(*byte);
        }
    }

    void receive(std::byte byte) {
        const bool escaped = std::exchange(escaped_, false);
        if (escaped && byte == end_of_input) {
            ended_ = true;
        } else if (escaped && byte == stop_request) {
            end_run(0);
        } else if (framed_ && !escaped && byte == std::byte{SerialPort::escape}) {
            escaped_ = true;
        } else {
            queue(byte);
        }
    }

    void offer(std::size_t room) {
        constexpr std::size_t portion = SerialPort::input_portion;
        for (unoffered_ += room; unoffered_ >= portion; unoffered_ -= portion) {
            port_.ask_for_input();
        }
    }

    // Bytes leave the queue only once they have arrived, since the reader may be gone.
    void serve(Reader reader) {
        const auto bytes = std::span{input_}.first(std::min(reader.length, input_.size()));
        if (protocol::Console::reply_read(reader.thread, bytes)) {
            consume(bytes.size());
        }
    }

    void consume(std::size_t count) {
        input_.erase(input_.begin(), input_.begin() + static_cast<std::ptrdiff_t>(count));
        offer(count);
    }

    [[nodiscard]] bool full() const { return input_.size() == protocol::max_console_bytes; }
    [[nodiscard]] bool reads_port() const { return framed_ || !full(); }

    bool framed_;
    SerialPort port_;
    std::optional<console::Display> display_;
    std::optional<console::Keyboard> keyboard_;
    l4::Word next_look_ = 0; // at the keyboard
    task::Id usb_keyboard_{};
    console::KeyMap usb_keys_;
    console::InterruptKey key_;
    std::vector<std::byte> input_;
    std::vector<Reader> readers_;
    std::vector<task::Id> watchers_;
    std::size_t unoffered_ = 0; // room in the queue that the host has not been told of
    bool input_wanted_ = false;
    bool escaped_ = false;
    bool ended_ = false;
    bool listening_ = false;
};

std::array<std::byte, idl::buffer_bytes<protocol::Console>> buffers;

} // namespace

int main(int argc, char** argv) {
    Console server{std::span(argv, argc)};
    idl::serve<protocol::Console>(server, {.buffers = buffers});
}
