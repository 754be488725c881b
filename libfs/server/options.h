// A server's keys from the stack file, which arrive as arguments of the form key=value. Nested
// keys are flattened, as in "rules.0.allow.1".
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace fs {

class Options {
public:
    Options(int argc, const char* const* argv) : arguments_(argv + 1, argv + argc) {}

    [[nodiscard]] std::optional<std::string_view> text(std::string_view key) const {
        for (const std::string_view argument : arguments_) {
            if (argument.starts_with(key) && argument.substr(key.size()).starts_with('=')) {
                return argument.substr(key.size() + 1);
            }
        }
        return std::nullopt;
    }

    [[nodiscard]] bool flag(std::string_view key, bool otherwise) const {
        const auto value = text(key);
        return value ? *value == "true" : otherwise;
    }

    [[nodiscard]] std::int64_t number(std::string_view key, std::int64_t otherwise) const {
        if (const auto value = text(key)) {
            std::from_chars(value->data(), value->data() + value->size(), otherwise);
        }
        return otherwise;
    }

private:
    std::span<const char* const> arguments_;
};

} // namespace fs
