// In place of newlib's, which takes [[:digit:]] for a list of letters, and whose time grows
// exponentially with the stars in a pattern.
#include <fnmatch.h>

#include <cctype>
#include <cstring>
#include <cwctype>
#include <optional>
#include <string>

namespace {

using Text = const unsigned char*;

class Matcher {
public:
    explicit Matcher(int flags) : flags_(flags) {}

    // Only the latest star need ever take more: it can take whatever an earlier one could.
    [[nodiscard]] bool matches(Text pattern, Text name) const {
        const Text start = name;
        Text after_star = nullptr;
        Text taken_by_star = nullptr;
        for (;;) {
            const bool is_first = name == start || is_separator(name[-1]);
            const bool is_hidden = has(FNM_PERIOD) && *name == '.' && is_first;
            if (*pattern == '*') {
                if (is_hidden) {
                    return false;
                }
                after_star = ++pattern;
                taken_by_star = name;
            } else if (*pattern == 0 && (*name == 0 || (has(FNM_LEADING_DIR) && *name == '/'))) {
                return true;
            } else if (const Text rest = step(pattern, *name, is_hidden || is_separator(*name))) {
                pattern = rest;
                after_star = is_separator(*name++) ? nullptr : after_star;
            } else if (after_star != nullptr && *taken_by_star != 0 &&
                       !is_separator(*taken_by_star)) {
                pattern = after_star;
                name = ++taken_by_star;
            } else {
                return false;
            }
        }
    }

private:
    [[nodiscard]] bool has(int flag) const { return (flags_ & flag) != 0; }
    [[nodiscard]] bool is_separator(int byte) const { return byte == '/' && has(FNM_PATHNAME); }
    [[nodiscard]] int fold(int byte) const { return has(FNM_CASEFOLD) ? std::tolower(byte) : byte; }

    // Takes one character, with any backslash before it. 0 at the end, which it doesn't pass.
    int literal(Text& pattern) const {
        pattern += *pattern == '\\' && !has(FNM_NOESCAPE) ? 1 : 0;
        return *pattern == 0 ? 0 : fold(*pattern++);
    }

    // The rest of the pattern, if its first element matches.
    [[nodiscard]] Text step(Text pattern, int byte, bool must_be_spelt) const {
        if (byte == 0) {
            return nullptr;
        }
        if (*pattern == '?') {
            return must_be_spelt ? nullptr : pattern + 1;
        }
        if (Text rest = pattern + 1; *pattern == '[') {
            if (const auto is_listed = in_brackets(rest, byte)) {
                return *is_listed && !must_be_spelt ? rest : nullptr;
            }
        }
        return literal(pattern) == fold(byte) ? pattern : nullptr;
    }

    // Takes such as [:digit:], and gives what is between the marks.
    static std::optional<std::string> enclosed(Text& pattern, char mark) {
        if (pattern[0] != '[' || static_cast<char>(pattern[1]) != mark) {
            return std::nullopt;
        }
        const auto* inside = reinterpret_cast<const char*>(pattern + 2);
        const std::size_t size =
            mark == ':' ? std::strspn(inside, "abcdefghijklmnopqrstuvwxyz") : strnlen(inside, 1);
        if (inside[size] != mark || inside[size + 1] != ']') {
            return std::nullopt;
        }
        pattern += size + 4;
        return std::string(inside, size);
    }

    int member(Text& pattern) const {
        for (const char mark : {'.', '='}) {
            if (const auto single = enclosed(pattern, mark)) {
                return fold(static_cast<unsigned char>(single->front()));
            }
        }
        return literal(pattern);
    }

    // Empty if the bracket is never closed, and so stands for itself.
    std::optional<bool> in_brackets(Text& pattern, int byte) const {
        const bool negates = *pattern == '!' || *pattern == '^';
        pattern += negates ? 1 : 0;
        bool found = false;
        do {
            if (const auto name = enclosed(pattern, ':')) {
                const std::wctype_t kind = std::wctype(name->c_str());
                if (kind == 0) {
                    return false;
                }
                found = found || (byte < 0x80 && std::iswctype(byte, kind) != 0);
                continue;
            }
            const int low = member(pattern);
            const bool is_range = pattern[0] == '-' && pattern[1] != ']';
            const int high = is_range ? member(++pattern) : low;
            if (low == 0 || high == 0) {
                return std::nullopt;
            }
            found = found || (low <= fold(byte) && fold(byte) <= high);
        } while (*pattern != ']');
        ++pattern;
        return found != negates;
    }

    int flags_;
};

} // namespace

extern "C" int fnmatch(const char* pattern, const char* name, int flags) {
    return Matcher(flags).matches(reinterpret_cast<Text>(pattern), reinterpret_cast<Text>(name))
               ? 0
               : FNM_NOMATCH;
}
