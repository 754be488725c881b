#include "host/proxy/machine/console.h"

namespace proxy {
namespace {

constexpr char escape = 0x10;
constexpr std::size_t longest_line = 1000;
constexpr std::size_t longest_boot_log = 4 << 20;
constexpr std::size_t kept_last_words = 5;

std::size_t length_of_code(char letter) {
    return letter == 'x' ? 4 : letter == 'm' ? 10 : 2;
}

} // namespace

void Console::feed(std::string_view bytes) {
    for (const char byte : bytes) {
        if (code_.empty() && byte != escape) {
            put(stream_, byte);
            continue;
        }
        code_ += byte;
        if (code_.size() > 1 && code_.size() == length_of_code(code_[1])) {
            take_code();
            code_.clear();
        }
    }
}

void Console::take_code() {
    const char letter = code_[1];
    if (letter == 'x') {
        end = End{static_cast<unsigned char>(code_[2]), code_[3] == 1};
    } else if (letter == 'e') {
        stream_ = errors;
    } else if (letter == 'l' || letter == 'o') {
        stream_ = log;
    }
}

void Console::feed_emulator_errors(std::string_view bytes) {
    for (const char byte : bytes) {
        put(emulator, byte);
    }
}

void Console::put(Stream stream, char byte) {
    if (stream == log && boot_log && boot_log->size() < longest_boot_log) {
        *boot_log += byte;
    }
    if (byte != '\n' && byte != '\r') {
        lines_[stream] += byte;
    }
    if (byte == '\n' || lines_[stream].size() == longest_line) {
        end_line(stream);
    }
}

void Console::end_line(Stream stream) {
    std::string line = std::exchange(lines_[stream], {});
    if (line.empty() || (stream == log && backtraces_.take(line))) {
        return;
    }
    if (stream == errors) {
        journal_.relay(line);
    } else if (verbose_) {
        journal_.inform(line);
    } else {
        last_words_.push_back(std::move(line));
        if (last_words_.size() > kept_last_words) {
            last_words_.pop_front();
        }
    }
}

void Console::report_last_words() {
    for (const Stream stream : {log, errors, emulator}) {
        end_line(stream);
    }
    for (const std::string& line : std::exchange(last_words_, {})) {
        journal_.report("  " + line);
    }
}

} // namespace proxy
