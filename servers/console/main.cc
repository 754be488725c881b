// The console server: the serial port, for every task.
//
// Input comes by interrupt into a queue. While that is full the port is left unread, and an
// emulator then holds the rest back. A reader waits, unanswered, until there is something for it.
#include <idl/serve.h>
#include <l4/protocols.h>
#include <protocol/console.h>
#include <task/serial.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>
#include <vector>

namespace {

using protocol::Error;
using task::SerialPort;

constexpr std::byte end_of_input{0x04};
constexpr std::size_t max_readers = 256;
constexpr auto interrupt_source = l4::ThreadId::interrupt(SerialPort::interrupt_line);

class Console {
public:
    explicit Console(bool framed) : port_(framed) {
        readers_.reserve(max_readers);
        input_.reserve(protocol::max_console_bytes);
        SerialPort::open();
        pump();
    }

    protocol::Result<void> write(l4::ThreadId /*caller*/, l4::Word stream,
                                 std::span<const std::byte> bytes) {
        if (stream > protocol::stream_log) {
            return std::unexpected(Error::invalid_argument);
        }
        port_.write(static_cast<task::console::Stream>(stream), bytes);
        return {};
    }

    idl::Deferrable<std::span<const std::byte>> read(l4::ThreadId caller, l4::Word length) {
        if (length == 0) {
            return std::unexpected(Error::invalid_argument);
        }
        // A thread has one call at a time, so an earlier entry under its number is a dead one.
        std::erase_if(readers_, [caller](const Reader& reader) {
            return reader.thread.number() == caller.number();
        });
        if (readers_.size() == max_readers) {
            return std::unexpected(Error::busy);
        }
        if (!std::exchange(input_wanted_, true)) {
            port_.ask_for_input();
        }
        readers_.push_back({caller, length});
        pump();
        return idl::deferred;
    }

    void unhandled(l4::ThreadId sender, l4::Tag /*tag*/) {
        if (sender == interrupt_source) {
            pump();
            l4::ipc(sender, l4::ThreadId::nil(), l4::Timeouts::never(), l4::Registers{});
        }
    }

private:
    struct Reader {
        l4::ThreadId thread;
        std::size_t length;
    };

    // Leaves the port empty or its interrupt off, so that the next byte makes an edge on the line.
    void pump() {
        for (fill(); !input_.empty() && !readers_.empty(); fill()) {
            serve(readers_.front());
            readers_.erase(readers_.begin());
        }
        if (listening_ == full()) {
            listening_ = !full();
            SerialPort::interrupt_on_input(listening_);
        }
    }

    void fill() {
        while (!full()) {
            const std::optional<std::byte> byte = SerialPort::read();
            if (!byte) {
                return;
            }
            input_.push_back(*byte);
        }
    }

    // Bytes leave the queue only once they have arrived, since the reader may be gone.
    void serve(Reader reader) {
        const auto before_end = std::ranges::find(input_, end_of_input) - input_.begin();
        const auto bytes = std::span{input_}.first(
            std::min({reader.length, input_.size(), static_cast<std::size_t>(before_end) + 1}));
        if (protocol::Console::reply_read(reader.thread, bytes)) {
            input_.erase(input_.begin(), input_.begin() + std::ssize(bytes));
        }
    }

    [[nodiscard]] bool full() const { return input_.size() == protocol::max_console_bytes; }

    SerialPort port_;
    std::vector<std::byte> input_;
    std::vector<Reader> readers_;
    bool input_wanted_ = false;
    bool listening_ = false;
};

std::array<std::byte, idl::buffer_bytes<protocol::Console>> buffers;

} // namespace

int main(int argc, char** argv) {
    Console console{argc > 1 && std::string_view{argv[1]} == "framed=1"};
    idl::serve<protocol::Console>(console, {.buffers = buffers});
}
