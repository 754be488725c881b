#include "servers/crypt/passphrase.h"

#include <task/console.h>
#include <task/task.h>

#include <algorithm>
#include <charconv>
#include <string>

#include "libfs/common/terminal_text.h"

namespace luks {
namespace {

constexpr char interrupt = '\x03';
constexpr char end_of_input = '\x04';
constexpr char erase_line = '\x15';
constexpr std::size_t max_typed = 512; // as in cryptsetup
constexpr std::size_t max_sent = 8 << 20;

// A byte at a time, since what follows the line belongs to the next reader.
char next_key() {
    std::byte key{};
    return task::console::read({&key, 1}) == 1U ? static_cast<char>(key) : end_of_input;
}

// Hexadecimal, up to the first other character.
std::size_t receive_number(std::size_t most_digits) {
    std::size_t number = 0;
    for (; most_digits != 0; --most_digits) {
        const char key = next_key();
        unsigned digit = 0;
        if (std::from_chars(&key, &key + 1, digit, 16).ec != std::errc{}) {
            break;
        }
        number = number << 4 | digit;
    }
    return number;
}

void show(std::string_view text) {
    static_cast<void>(task::console::write(task::console::Stream::error, text));
}

} // namespace

Secret take_input() {
    const fs::ConstBytes input = task::input();
    Secret passphrase(input.size());
    std::ranges::copy(input, passphrase.bytes().begin());
    wipe({const_cast<std::byte*>(input.data()), input.size()}); // the startup block is writable
    return passphrase;
}

Secret receive_from_host() {
    Secret passphrase(std::min(receive_number(8), max_sent));
    for (std::byte& each : passphrase.bytes()) {
        each = static_cast<std::byte>(receive_number(2));
    }
    return passphrase;
}

std::optional<Secret> ask_user() {
    show("Passphrase for " + std::string(task::name()) + ": ");
    Secret line(max_typed);
    const fs::Bytes typed = line.bytes();
    std::size_t size = 0;
    char key = next_key();
    if (key == '\n') { // it may be the second half of the last line's CR LF
        key = next_key();
    }
    for (; key != interrupt && key != end_of_input; key = next_key()) {
        if (key == '\r' || key == '\n') {
            break;
        }
        if (key == '\b' || key == '\x7f') {
            while (size != 0 && utf8::is_continuation(static_cast<char>(typed[--size]))) {
            }
        } else if (key == erase_line) {
            size = 0;
        } else if (size < typed.size()) {
            typed[size++] = static_cast<std::byte>(key);
        }
    }
    show("\n");
    if (key == interrupt || (key == end_of_input && size == 0)) {
        return std::nullopt;
    }
    line.shorten(size);
    return line;
}

} // namespace luks
