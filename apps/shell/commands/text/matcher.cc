#include "apps/shell/commands/text/matcher.h"

#include <algorithm>
#include <bitset>
#include <cctype>
#include <cerrno>
#include <utility>

#include "libfs/common/letter_case.h"
#include "libfs/common/result.h"
#include "libfs/common/terminal_text.h"

namespace shell {
namespace {

using Checked = std::expected<void, std::string>;
using ByteSet = std::bitset<256>;

constexpr std::size_t ascii_count = 0x80;

// The library would take a word to end at "é". So for a pattern that asks where words start or end,
// the line gets these bytes there. The pattern then names them, and may pass them before any atom.
// Each \b takes one, and several may meet at one edge.
constexpr std::size_t most_marks = 8;
constexpr char word_start = '\xfe';
constexpr char word_end = '\xff';
constexpr std::size_t most_in_alphabet = 0xfe - ascii_count;
constexpr const char* word_edge = "[\xfe\xff]";

// The first of an alphabet. Each stands for all of its kind that the patterns don't name.
using Kind = std::size_t;
constexpr Kind capital = 0, small = 1, caseless = 2, no_letter = 3, kind_count = 4;

bool is_capital(char32_t code) {
    static std::bitset<0x10000> capitals;
    if (!capitals['A']) {
        for (char32_t each = 0; each < capitals.size(); ++each) {
            if (const char32_t folded = fs::fold_case(each); folded != each) {
                capitals[folded] = true;
            }
        }
    }
    return code < capitals.size() && capitals[code];
}

// For want of Unicode's tables, a sign is known by its block.
Kind kind_of(char32_t code) {
    if (fs::fold_case(code) != code || code == U'ß') {
        return small;
    }
    if (is_capital(code)) {
        return capital;
    }
    const auto within = [code](char32_t low, char32_t high) { return low <= code && code <= high; };
    const bool is_sign = code < 0xc0 || code == U'×' || code == U'÷' || within(0x2000, 0x2bff) ||
                         within(0x3000, 0x3004) || within(0xe000, 0xf8ff) || code == 0xfeff ||
                         within(0xfff0, 0xffff) || within(0x1f000, 0x1ffff);
    return is_sign ? no_letter : caseless;
}

bool is_of_words(char32_t code) {
    return code < ascii_count ? code == '_' || isalnum(static_cast<int>(code)) != 0
                              : kind_of(code) != no_letter;
}

char32_t take_character(std::string_view& text) {
    return fs::take_utf8(text).value_or(utf8::invalid);
}

bool accept(std::string_view& text, std::string_view token) {
    const bool found = text.starts_with(token);
    text.remove_prefix(found ? token.size() : 0);
    return found;
}

struct CharacterClass {
    std::string_view name;
    int (*has_ascii)(int);
    unsigned kinds; // a bit for each
};

constexpr unsigned letters = 1 << capital | 1 << small | 1 << caseless;
constexpr auto classes = std::to_array<CharacterClass>({
    {"alnum", isalnum, letters},
    {"alpha", isalpha, letters},
    {"blank", isblank, 0},
    {"cntrl", iscntrl, 0},
    {"digit", isdigit, 0},
    {"graph", isgraph, letters | 1 << no_letter},
    {"lower", islower, 1 << small},
    {"print", isprint, letters | 1 << no_letter},
    {"punct", ispunct, 1 << no_letter},
    {"space", isspace, 0},
    {"upper", isupper, 1 << capital},
    {"xdigit", isxdigit, 0},
});

} // namespace

class Matcher::Translation {
public:
    explicit Translation(const Matcher& matcher) : matcher_(matcher), rules_(matcher.rules_) {}

    std::expected<std::string, std::string> of(std::string_view pattern) {
        rest_ = pattern;
        text_.clear();
        while (!rest_.empty()) {
            if (rules_.syntax == Syntax::fixed) {
                add_literal(take_character(rest_));
            } else {
                TRY(add_token());
            }
        }
        if (!open_groups_.empty()) {
            return std::unexpected("Unmatched ( or \\(");
        }
        end_branch();
        return text_;
    }

    [[nodiscard]] std::string outside_words() const { return bracket(~in_words()); }
    [[nodiscard]] std::string passing_edge() const {
        return matcher_.marks_ != 0 ? word_edge + std::string("*") : "";
    }

private:
    static constexpr std::size_t nowhere = std::string::npos;

    // Those that a basic pattern writes with a backslash, and an extended one without.
    bool accept_operator(char sign) {
        return accept(rest_,
                      rules_.syntax == Syntax::basic ? std::string{'\\', sign} : std::string{sign});
    }

    [[nodiscard]] bool at_branch_start() const {
        return text_.size() == branch_start_ || text_.empty();
    }
    [[nodiscard]] bool at_branch_end() const {
        return rest_.empty() || rest_.starts_with("\\)") || rest_.starts_with("\\|");
    }

    void start_branch(char sign) {
        text_ += sign;
        branch_start_ = text_.size();
        atom_ = nowhere;
    }

    void end_branch() {
        text_ += at_branch_start() ? "()" : "";
        atom_ = nowhere;
        branch_start_ = nowhere;
    }

    Checked add_token() {
        const bool is_extended = rules_.syntax == Syntax::extended;
        if (accept_operator('(')) {
            open_groups_.push_back(text_.size());
            start_branch('(');
        } else if (accept_operator('|')) {
            end_branch();
            start_branch('|');
        } else if ((!open_groups_.empty() || !is_extended) && accept_operator(')')) {
            if (open_groups_.empty()) {
                return std::unexpected("Unmatched ) or \\)");
            }
            end_branch();
            text_ += ')';
            atom_ = open_groups_.back();
            open_groups_.pop_back();
        } else if (const auto repetition = atom_ != nowhere || is_extended ? take_repetition() : "";
                   repetition != "") {
            repeat(TRY(repetition));
        } else if ((is_extended || at_branch_start()) && accept(rest_, "^")) {
            add_anchor("^");
        } else if (accept(rest_, "$")) {
            is_extended || at_branch_end() ? add_anchor(passing_edge() + "$") : add_literal('$');
        } else if (accept(rest_, ".")) {
            add_atom(matcher_.marks_ != 0 ? bracket(~ByteSet()) : ".");
        } else if (accept(rest_, "[")) {
            return add_bracket();
        } else if (accept(rest_, "\\")) {
            return add_escape();
        } else {
            add_literal(take_character(rest_));
        }
        return {};
    }

    // Empty if none comes next.
    std::expected<std::string, std::string> take_repetition() {
        for (const char sign : {'*', '+', '?'}) {
            if (sign == '*' ? accept(rest_, "*") : accept_operator(sign)) {
                return std::string{sign};
            }
        }
        const std::string_view before = rest_;
        if (!accept_operator('{')) {
            return "";
        }
        const std::string bounds(rest_.substr(0, rest_.find_first_not_of("0123456789,")));
        rest_.remove_prefix(bounds.size());
        if (accept_operator('}')) {
            if (bounds.empty()) {
                return std::unexpected("Invalid content of \\{\\}");
            }
            return (bounds.starts_with(',') ? "{0" : "{") + bounds + "}";
        }
        rest_ = before;
        if (rules_.syntax == Syntax::basic) {
            return std::unexpected("Unmatched \\{");
        }
        return "";
    }

    // The library takes only one repetition after an atom.
    void repeat(const std::string& repetition) {
        if (atom_ != nowhere) {
            text_ = text_.size() == repeated_end_ ? text_.insert(atom_, "(") + ")" : text_;
            text_ += repetition;
            repeated_end_ = text_.size();
        }
    }

    Checked add_escape() {
        if (rest_.empty()) {
            return std::unexpected("Trailing backslash");
        }
        const char32_t code = take_character(rest_);
        if (code == 'w' || code == 'W') {
            add_atom(bracket(code == 'w' ? in_words() : ~in_words()));
        } else if (code == 's' || code == 'S') {
            const ByteSet spaces =
                set_of(*std::ranges::find(classes, "space", &CharacterClass::name));
            add_atom(bracket(code == 's' ? spaces : ~spaces));
        } else if (code == '<' || code == '>' || code == 'b') {
            add_anchor(code == 'b' ? word_edge : std::string{code == '<' ? word_start : word_end});
        } else if (std::u32string_view(U"123456789B`'").contains(code)) {
            return std::unexpected(
                std::string{'\\', static_cast<char>(code)}.append(" is not supported"));
        } else {
            add_literal(code);
        }
        return {};
    }

    Checked add_bracket() {
        const bool is_negated = accept(rest_, "^");
        if (const std::string_view inside = rest_.substr(0, rest_.find(']'));
            inside.size() > 2 && inside.starts_with(':') && inside.ends_with(':')) {
            return std::unexpected("character class syntax is [[:space:]], not [:space:]");
        }
        ByteSet set;
        for (bool is_first = true; is_first || !accept(rest_, "]"); is_first = false) {
            if (rest_.empty()) {
                return std::unexpected("Unmatched [, [^, [:, [., or [=");
            }
            if (rest_.starts_with("[.") || rest_.starts_with("[=")) {
                return std::unexpected("[. and [= are not supported");
            }
            set |= TRY(accept(rest_, "[:") ? take_class() : take_range());
        }
        add_atom(bracket(is_negated ? ~set : set));
        return {};
    }

    std::expected<ByteSet, std::string> take_class() {
        for (const CharacterClass& each : classes) {
            if (accept(rest_, std::string(each.name) + ":]")) {
                const bool is_cased = each.name == "upper" || each.name == "lower";
                return set_of(is_cased && rules_.ignores_case ? classes[1] : each);
            }
        }
        return std::unexpected("Invalid character class name");
    }

    std::expected<ByteSet, std::string> take_range() {
        const char32_t low = take_character(rest_);
        const bool is_range = rest_.size() > 1 && !rest_.starts_with("-]") && accept(rest_, "-");
        const char32_t high = is_range ? take_character(rest_) : low;
        if (high < low || (is_range && high >= ascii_count)) {
            return std::unexpected(high < low ? "Invalid range end"
                                              : "a range must lie within ASCII");
        }
        ByteSet set;
        for (char32_t code = low; code <= high; ++code) {
            set.set(static_cast<unsigned char>(matcher_.byte_for(code)));
        }
        return set;
    }

    [[nodiscard]] ByteSet set_of(const CharacterClass& wanted) const {
        ByteSet set;
        for (std::size_t byte = 0; byte < ascii_count; ++byte) {
            set[byte] = wanted.has_ascii(static_cast<int>(byte)) != 0;
        }
        for (std::size_t index = 0; index < matcher_.alphabet_.size(); ++index) {
            const std::size_t kind =
                index < kind_count ? index : kind_of(matcher_.alphabet_[index]);
            set[ascii_count + index] = (wanted.kinds >> kind & 1) != 0;
        }
        return set;
    }

    [[nodiscard]] ByteSet in_words() const { return set_of(classes[0]).set('_'); }

    // A NUL can't be written, so a set that has it is given by what it lacks.
    static std::string bracket(ByteSet set) {
        set.reset(static_cast<unsigned char>(word_start))
            .reset(static_cast<unsigned char>(word_end));
        std::string text = set[0] ? "[^" : "[";
        set = set[0] ? ~set : set;
        for (std::size_t byte = 1; byte < set.size(); ++byte) {
            const auto member = static_cast<char>(byte);
            if (set[byte]) {
                text += std::string_view("[]^-").contains(member)
                            ? std::string("[.") + member + ".]"
                            : std::string{member};
            }
        }
        return text + "\n]"; // which no line has, and keeps it from being empty
    }

    void add_literal(char32_t code) {
        const char byte = matcher_.byte_for(code);
        add_atom(std::string_view("^.[$()|*+?{\\").contains(byte) ? std::string{'\\', byte}
                                                                  : std::string{byte});
    }

    void add_atom(const std::string& atom) {
        atom_ = text_.size();
        text_ += matcher_.marks_ != 0 ? "(" + passing_edge() + atom + ")" : atom;
        repeated_end_ = nowhere;
    }

    void add_anchor(const std::string& anchor) {
        text_ += anchor;
        atom_ = nowhere;
    }

    const Matcher& matcher_;
    Rules rules_;
    std::string_view rest_;
    std::string text_;
    // These are places in that.
    std::vector<std::size_t> open_groups_;
    std::size_t branch_start_ = nowhere;
    std::size_t atom_ = nowhere; // what a repetition would apply to
    std::size_t repeated_end_ = nowhere;
};

Matcher::Matcher(Rules rules) : rules_(rules), alphabet_(kind_count, U'\0') {}

Matcher::~Matcher() {
    for (regex_t& expression : compiled_) {
        regfree(&expression);
    }
}

char Matcher::byte_for(char32_t code) const {
    code = rules_.ignores_case ? fs::fold_case(code) : code;
    if (code < ascii_count) {
        return static_cast<char>(code);
    }
    const std::size_t named = alphabet_.find(code);
    return static_cast<char>(ascii_count + (named != alphabet_.npos ? named : kind_of(code)));
}

Checked Matcher::compile(const std::vector<std::string>& patterns) {
    for (std::string_view rest : patterns) {
        while (!rest.empty()) {
            if (rest.size() > 1 && rest[0] == '\\' && std::string_view("<>b").contains(rest[1])) {
                marks_ = std::min(marks_ + 1, most_marks);
            }
            char32_t code = take_character(rest);
            code = rules_.ignores_case ? fs::fold_case(code) : code;
            if (code == 0) {
                return std::unexpected("a pattern can't hold a NUL byte");
            }
            if (code >= ascii_count && !alphabet_.contains(code)) {
                alphabet_ += code;
            }
        }
    }
    if (alphabet_.size() > most_in_alphabet) {
        return std::unexpected("the patterns have too many different characters beyond ASCII");
    }
    if (patterns.empty()) {
        return {};
    }
    Translation translation(*this);
    std::string all;
    for (const std::string& pattern : patterns) {
        all += (all.empty() ? "" : "|") + TRY(translation.of(pattern));
    }
    if (rules_.extent == Extent::line) {
        all = "^(" + all + ")" + translation.passing_edge() + "$";
    } else if (rules_.extent == Extent::word) {
        const std::string outside = translation.outside_words();
        all = "(" + all + ")" + translation.passing_edge() + "(" + outside + "|$)";
        TRY(add_expression("(^)" + all));
        all = "(" + outside + ")" + all;
    }
    return add_expression(all);
}

std::expected<void, std::string> Matcher::add_expression(const std::string& text) {
    regex_t& expression = compiled_.emplace_back();
    if (const int error = regcomp(&expression, text.c_str(), REG_EXTENDED); error != 0) {
        std::array<char, 128> message{};
        regerror(error, &expression, message.data(), message.size());
        compiled_.pop_back();
        return std::unexpected(message.data());
    }
    return {};
}

std::string_view Matcher::narrow(std::string_view line) {
    if (!rules_.ignores_case && marks_ == 0 &&
        std::ranges::all_of(line, [](char byte) { return (byte & 0x80) == 0; })) {
        return line;
    }
    narrowed_.clear();
    bool is_in_word = false;
    const auto mark = [&](bool enters_word) {
        if (std::exchange(is_in_word, enters_word) != enters_word) {
            narrowed_.append(marks_, enters_word ? word_start : word_end);
        }
    };
    while (!line.empty()) {
        const char32_t code = take_character(line);
        mark(marks_ != 0 && is_of_words(code));
        narrowed_ += byte_for(code);
    }
    mark(false);
    return narrowed_;
}

std::expected<bool, int> Matcher::search(std::string_view text, std::size_t from,
                                         std::size_t groups, bool is_first) {
    for (const regex_t& expression : compiled_) {
        found_[0] = {static_cast<regoff_t>(from), static_cast<regoff_t>(text.size())};
        // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): REG_STARTEND gives the length.
        const int result = regexec(&expression, text.data(), groups, found_.data(),
                                   REG_STARTEND | (is_first ? 0 : REG_NOTBOL));
        if (result != REG_NOMATCH) {
            return result == 0 ? std::expected<bool, int>(true) : std::unexpected(ENOMEM);
        }
    }
    return false;
}

std::expected<bool, int> Matcher::matches(std::string_view line) {
    return search(narrow(line), 0, 0, true);
}

std::expected<std::vector<std::string_view>, int> Matcher::parts_of(std::string_view line) {
    const std::string_view text = narrow(line);
    const std::size_t group = rules_.extent == Extent::word ? 2 : 0;
    std::size_t passed = 0; // of `text`
    const auto advance_to = [&](regoff_t place) {
        for (; passed < static_cast<std::size_t>(place); ++passed) {
            if (text[passed] != word_start && text[passed] != word_end) {
                take_character(line);
            }
        }
        return line.begin();
    };
    std::vector<std::string_view> parts;
    bool is_first = true;
    for (std::size_t from = 0;
         from < text.size() && TRY(search(text, from, group + 1, is_first));) {
        const auto [start, end] = found_[group];
        if (const auto* first = advance_to(start); first != advance_to(end)) {
            parts.emplace_back(first, line.begin());
        }
        // A whole word's search takes in the byte before it, which may be the last of this match.
        const auto next = static_cast<std::size_t>(group != 0 && end > 0 ? end - 1 : end);
        from = std::max(std::exchange(is_first, false) && group != 0 ? 0 : from + 1, next);
    }
    return parts;
}

} // namespace shell
