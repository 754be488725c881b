// newlib's regcomp takes GNU's \w for a "w", and so would match the wrong text. This spells such
// escapes as newlib does, and refuses those that it has no way to say.
#include <regex.h>

#include <algorithm>
#include <array>
#include <string>

extern "C" int newlib_regcomp(regex_t* expression, const char* pattern, int flags);

namespace {

struct Spelling {
    std::string_view gnu;
    const char* basic; // null if it is refused
    const char* extended;
};

constexpr const char* word = "[[:alnum:]_]";
// With REG_NEWLINE, [^...] would leave out the newline.
constexpr const char* no_word = "[\1-/:-@[-^`{-\377]";

constexpr std::array<Spelling, 14> spellings{{
    {"\\w", word, word},
    {"\\W", no_word, no_word},
    {"\\s", "[[:space:]]", "[[:space:]]"},
    {"\\S", "[^[:space:]]", "[^[:space:]]"},
    {"\\<", "[[:<:]]", "[[:<:]]"},
    {"\\>", "[[:>:]]", "[[:>:]]"},
    {"\\+", "\\{1,\\}", "\\+"},
    {"\\?", "\\{0,1\\}", "\\?"},
    {"\\|", nullptr, "\\|"},
    {"{,", "{,", "{0,"},
    {"\\b", nullptr, nullptr},
    {"\\B", nullptr, nullptr},
    {"\\`", nullptr, nullptr},
    {"\\'", nullptr, nullptr},
}};

// Of the list that `text` starts with, in which a backslash is a character like any other.
std::size_t bracket_length(std::string_view text) {
    const std::size_t first = text.starts_with("[^") ? 2 : 1;
    std::size_t at = first;
    for (; at < text.size() && (text[at] != ']' || at == first); ++at) {
        if (text[at] == '[' && at + 1 < text.size() &&
            std::string_view(":.=").contains(text[at + 1])) {
            const std::array end{text[at + 1], ']'};
            at = std::min(text.find(end.data(), at + 2, end.size()), text.size()) + 1;
        }
    }
    return std::min(at + 1, text.size());
}

std::string_view first_element(std::string_view text) {
    const bool is_pair = text.starts_with('\\') || text.starts_with("{,");
    return text.substr(0, text.starts_with('[') ? bracket_length(text) : is_pair ? 2 : 1);
}

bool is_back_reference(std::string_view element) {
    return element >= "\\1" && element <= "\\9";
}

} // namespace

extern "C" int regcomp(regex_t* expression, const char* pattern, int flags) {
    if ((flags & (REG_NOSPEC | REG_PEND)) != 0) { // BSD's, so no pattern of GNU's comes with them
        return newlib_regcomp(expression, pattern, flags);
    }
    const bool is_extended = (flags & REG_EXTENDED) != 0;
    std::string spelt;
    for (std::string_view rest = pattern; !rest.empty();) {
        const std::string_view element = first_element(rest);
        rest.remove_prefix(element.size());
        if (is_extended && is_back_reference(element)) {
            return REG_ESUBREG;
        }
        const auto* known = std::ranges::find(spellings, element, &Spelling::gnu);
        if (known == spellings.end()) {
            spelt += element;
        } else if (const char* other = is_extended ? known->extended : known->basic) {
            spelt += other;
        } else {
            return REG_BADPAT;
        }
    }
    return newlib_regcomp(expression, spelt.c_str(), flags);
}
