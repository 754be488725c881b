// What a server tells the host as it first starts, if the host asks: lines on the log, and then a
// verdict. docs/internals/recognition.md has the format. A server that an operator has added tells
// the same facts to the root task, where the operator finds them (idl/media.idl).
#pragma once

#include <protocol/media.h>
#include <task/startup.h>
#include <task/task.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace fs {

// The stack suits what this server has found.
inline void report_fit() {
    task::log("report go");
}

// It doesn't. The server is to refuse to start, and the host boots another stack.
inline void report_misfit() {
    task::log("report stop");
}

// One fact: for the host a JSON object, and for the root task words of the form key=value.
class Fact {
public:
    explicit Fact(std::string_view kind) : line_("report " + std::string(kind) + " {") {
        add_word("kind", kind);
    }

    Fact& number(std::string_view key, std::uint64_t value) {
        add_word(key, std::to_string(value));
        return add(key, std::to_string(value));
    }

    Fact& flag(std::string_view key, bool value) {
        add_word(key, value ? "true" : "false");
        return add(key, value ? "true" : "false");
    }

    // Left out if it is empty. Bytes that are no UTF-8 reach the host as they are.
    Fact& text(std::string_view key, std::string_view value) {
        add_word(key, value);
        std::string quoted = "\"";
        for (const unsigned char each : value) {
            if (each < ' ' || each == '"' || each == '\\' || each == 0x7f) {
                constexpr std::string_view digits = "0123456789abcdef";
                quoted.append("\\u00") += {digits[each >> 4], digits[each & 15]};
            } else {
                quoted += static_cast<char>(each);
            }
        }
        return value.empty() ? *this : add(key, quoted + '"');
    }

    void report() const { task::log(line_ + "}"); }

    void tell() const {
        static_cast<void>(protocol::Media::Client{{task::own_startup().root_thread}}.tell(words_));
    }

private:
    void add_word(std::string_view key, std::string_view value) {
        words_.append(key).append("=").append(value.substr(0, value.find('\0'))) += '\0';
    }

    Fact& add(std::string_view key, const std::string& value) {
        line_.append(line_.ends_with('{') ? "\"" : ", \"").append(key).append("\": ") += value;
        return *this;
    }

    std::string line_;
    std::string words_;
};

} // namespace fs
