#include "libfs/client/posix/console.h"

#include <protocol/console.h>
#include <task/console.h>
#include <task/family.h>

#include <cstdlib>
#include <string>
#include <utility>

#include "libfs/client/posix/streams/stream.h"

namespace posix {

bool inherits_terminal = false;

namespace {

constexpr char interrupt_key = 0x03;
constexpr char end_key = 0x04;
constexpr char kill_key = 0x15;
constexpr char delete_key = 0x7f;

void echo(std::string_view text) {
    static_cast<void>(task::console::write(task::console::Stream::output, text));
}

void erase_character(std::string& line) {
    if (line.empty()) {
        return;
    }
    while (line.size() > 1 && (line.back() & 0xc0) == 0x80) {
        line.pop_back();
    }
    line.pop_back();
    echo("\b \b");
}

std::uint64_t interruptions = 0; // as the console last counted them

// EAGAIN if nothing is there yet.
Result<std::size_t> read_raw(fs::Bytes buffer) {
    const protocol::Console::Client server{{task::own_startup().console_thread}};
    const auto reply = TRY(server.try_read(buffer.size(), buffer));
    interruptions = reply.interruptions;
    return reply.is_ready != 0 ? Result<std::size_t>(reply.data.size()) : fail(EAGAIN);
}

// What has been typed, and not yet read.
class Typed {
public:
    // Takes the keys that are there, until the line is complete.
    Result<void> gather() {
        while (!is_complete_) {
            char key = end_key;
            const std::uint64_t before = interruptions;
            const auto count = read_raw(std::as_writable_bytes(std::span(&key, 1)));
            if (interruptions != before) {
                line_.clear();
            }
            TRY(count);
            take(key);
        }
        return {};
    }

    // An empty line is the end of input.
    Result<std::size_t> read(fs::Bytes buffer) {
        TRY(gather());
        const std::size_t count = line_.copy(reinterpret_cast<char*>(buffer.data()), buffer.size());
        is_complete_ = !line_.erase(0, count).empty();
        return std::exchange(is_interrupted_, false) ? fail(EINTR) : Result<std::size_t>(count);
    }

private:
    void take(char key) {
        is_complete_ = key == end_key || key == '\r' || key == '\n' || key == interrupt_key;
        if (key == '\r' || key == '\n') {
            echo("\r\n");
            line_ += '\n';
        } else if (key == interrupt_key) {
            echo("^C\r\n");
            line_.clear();
            is_interrupted_ = true;
        } else if (key == '\b' || key == delete_key) {
            erase_character(line_);
        } else if (key == kill_key) {
            while (!line_.empty()) {
                erase_character(line_);
            }
        } else if (key == '\t' || static_cast<unsigned char>(key) >= ' ') {
            line_ += key;
            echo({&key, 1});
        }
    }

    std::string line_;
    bool is_complete_ = false;
    bool is_interrupted_ = false;
};

// Never destroyed, since exit handlers may still read.
Typed& typed() {
    static Typed& only = *new Typed;
    return only;
}

} // namespace

bool console_is_terminal() {
    return inherits_terminal || std::getenv("BAKLAVA_TERMINAL") != nullptr;
}

Result<std::size_t> read_console(fs::Bytes buffer, bool waits) {
    while (!buffer.empty()) {
        const std::uint64_t seen = task::family::bell();
        const auto count = console_is_terminal() ? typed().read(buffer) : read_raw(buffer);
        if (count || count.error().value != EAGAIN || !waits) {
            return count;
        }
        if (await_bell(seen) == task::Wait::interrupted) {
            return fail(EINTR);
        }
    }
    return 0;
}

bool watch_console() {
    return console_is_terminal() ? typed().gather().has_value() : read_raw({}).has_value();
}

} // namespace posix
