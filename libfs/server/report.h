// What a server tells the host as it first starts, if the host asks: lines on the log, and then a
// verdict. docs/internals/recognition.md has the format.
#pragma once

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

// One fact, as a JSON object.
class Fact {
public:
    explicit Fact(std::string_view kind) : line_("report " + std::string(kind) + " {") {}

    Fact& number(std::string_view key, std::uint64_t value) {
        return add(key, std::to_string(value));
    }

    Fact& flag(std::string_view key, bool value) { return add(key, value ? "true" : "false"); }

    // Left out if it is empty. Bytes that are no UTF-8 reach the host as they are.
    Fact& text(std::string_view key, std::string_view value) {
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

private:
    Fact& add(std::string_view key, const std::string& value) {
        line_.append(line_.ends_with('{') ? "\"" : ", \"").append(key).append("\": ") += value;
        return *this;
    }

    std::string line_;
};

} // namespace fs
