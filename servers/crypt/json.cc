#include "servers/crypt/json.h"

#include <algorithm>
#include <charconv>

namespace luks {
namespace {

class Parser {
public:
    explicit Parser(std::string_view text) : rest_(text) {}

    bool document(Json& result) {
        const bool parsed = value(result, 0);
        skip_space();
        return parsed && rest_.empty();
    }

private:
    bool value(Json& result, unsigned depth) {
        if (depth > Json::max_depth || ++values_ > Json::max_values) {
            return false;
        }
        if (take('{')) {
            result.kind = Json::Kind::object;
            return children(result, '}', depth);
        }
        if (take('[')) {
            result.kind = Json::Kind::array;
            return children(result, ']', depth);
        }
        if (rest_.starts_with('"')) {
            result.kind = Json::Kind::string;
            return string(result.text);
        }
        result.kind = Json::Kind::literal;
        result.text = rest_.substr(0, rest_.find_first_not_of("0123456789+-.Eaeflnrstu"));
        rest_.remove_prefix(result.text.size());
        return !result.text.empty();
    }

    bool children(Json& parent, char end, unsigned depth) {
        while (!take(end)) {
            if (!parent.children.empty() && !take(',')) {
                return false;
            }
            Json& child = parent.children.emplace_back();
            const bool named = parent.kind == Json::Kind::object;
            if ((named && !(string(child.name) && take(':'))) || !value(child, depth + 1)) {
                return false;
            }
        }
        return true;
    }

    bool string(std::string_view& result) {
        if (!take('"')) {
            return false;
        }
        for (std::size_t at = 0; at < rest_.size(); at += rest_[at] == '\\' ? 2 : 1) {
            if (rest_[at] == '"') {
                result = rest_.substr(0, at);
                rest_.remove_prefix(at + 1);
                return true;
            }
        }
        return false;
    }

    bool take(char wanted) {
        skip_space();
        const bool found = rest_.starts_with(wanted);
        rest_.remove_prefix(found ? 1 : 0);
        return found;
    }

    void skip_space() {
        rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    }

    std::string_view rest_;
    std::size_t values_ = 0;
};

} // namespace

std::optional<Json> Json::parse(std::string_view text) {
    Json result;
    if (!Parser(text).document(result)) {
        return std::nullopt;
    }
    return result;
}

const Json& Json::operator[](std::string_view member) const {
    static const Json absent;
    const auto found = std::ranges::find(children, member, &Json::name);
    return kind == Kind::object && found != children.end() ? *found : absent;
}

std::optional<std::uint64_t> Json::number() const {
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    return error == std::errc{} && end == text.end() ? std::optional(value) : std::nullopt;
}

std::optional<std::vector<std::byte>> Json::base64() const {
    constexpr std::string_view digits =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    std::vector<std::byte> bytes;
    unsigned pending = 0;
    unsigned bits = 0;
    for (const char each : text.substr(0, text.find_last_not_of('=') + 1)) {
        if (each == '\\') { // JSON may write a slash as \/
            continue;
        }
        const std::size_t digit = digits.find(each);
        if (digit == std::string_view::npos) {
            return std::nullopt;
        }
        pending = pending << 6 | digit;
        bits += 6;
        if (bits >= 8) {
            bits -= 8;
            bytes.push_back(static_cast<std::byte>(pending >> bits & 0xff));
        }
    }
    return bytes;
}

} // namespace luks
