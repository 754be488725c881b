// A server's keys from the stack file, which arrive as arguments of the form key=value. Nested
// keys are flattened, as in "rules.0.allow.1".
#pragma once

#include <charconv>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string_view>

namespace fs {

class Options {
public:
    Options() = default;
    Options(int argc, const char* const* argv) {
        for (const std::string_view argument : std::span(argv + 1, argv + argc)) {
            if (const std::size_t end = argument.find('='); end != std::string_view::npos) {
                values_.emplace(argument.substr(0, end), argument.substr(end + 1));
            }
        }
    }

    [[nodiscard]] std::optional<std::string_view> text(std::string_view key) const {
        const auto found = values_.find(key);
        return found != values_.end() ? std::optional(found->second) : std::nullopt;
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
    std::map<std::string_view, std::string_view> values_; // rules can bring tens of thousands
};

} // namespace fs
