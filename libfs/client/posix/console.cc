#include "libfs/client/posix/console.h"

#include <task/console.h>

#include <cstdlib>
#include <string>

namespace posix {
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

// Empty for the end of input.
Result<std::string> read_line() {
    for (std::string line;;) {
        char key = 0;
        const auto count = TRY(task::console::read(std::as_writable_bytes(std::span(&key, 1))));
        if (count == 0 || key == end_key) {
            return line;
        }
        if (key == '\r' || key == '\n') {
            echo("\r\n");
            return line + '\n';
        }
        if (key == interrupt_key) {
            echo("^C\r\n");
            return fail(EINTR);
        }
        if (key == '\b' || key == delete_key) {
            erase_character(line);
        } else if (key == kill_key) {
            while (!line.empty()) {
                erase_character(line);
            }
        } else if (key == '\t' || static_cast<unsigned char>(key) >= ' ') {
            line += key;
            echo({&key, 1});
        }
    }
}

Result<std::size_t> read_typed(fs::Bytes buffer) {
    static std::string& unread = *new std::string;
    if (unread.empty()) {
        unread = TRY(read_line());
    }
    const std::size_t count = unread.copy(reinterpret_cast<char*>(buffer.data()), buffer.size());
    unread.erase(0, count);
    return count;
}

} // namespace

bool console_is_terminal() {
    return std::getenv("BAKLAVA_TERMINAL") != nullptr;
}

Result<std::size_t> read_console(fs::Bytes buffer) {
    if (buffer.empty()) {
        return 0;
    }
    return console_is_terminal() ? read_typed(buffer) : TRY(task::console::read(buffer));
}

} // namespace posix
