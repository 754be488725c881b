// GNU's rules for options, in place of newlib's, which reads an unknown long option as short ones,
// and drops the = of -o=x. Weak, since a program may bring some of these and not the others.
#include <getopt.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <string_view>

extern "C" {
[[gnu::weak]] char* optarg;
[[gnu::weak]] int optind = 1;
[[gnu::weak]] int opterr = 1;
[[gnu::weak]] int optopt = '?';
[[gnu::weak]] int optreset;
}

namespace {

// What is left of a word such as -vx, and the operands that were passed to reach it.
char* letters = nullptr;
int operands_start = 1;
int operands_end = 1;

bool is_operand(const char* word) {
    return word[0] != '-' || word[1] == '\0';
}

struct Parser {
    int count;
    char** words;
    const char* rules;
    const option* names;
    int* name_index;
    bool names_take_one_dash;

    int next() {
        if (optind == 0 || optreset != 0) {
            optind = std::max(optind, 1);
            optreset = 0;
            letters = nullptr;
            operands_start = operands_end = optind;
        }
        optarg = nullptr;
        const char order = *rules == '+' || *rules == '-' ? *rules++ : '\0';
        if (letters != nullptr && *letters != '\0') {
            return next_letter();
        }
        gather_operands();
        const bool looks_on = order == '\0' && std::getenv("POSIXLY_CORRECT") == nullptr;
        while (looks_on && optind < count && is_operand(words[optind])) {
            operands_end = ++optind;
        }
        if (optind >= count || std::strcmp(words[optind], "--") == 0) {
            optind += optind < count ? 1 : 0;
            gather_operands();
            optind = operands_start;
            return -1;
        }
        char* word = words[optind];
        if (is_operand(word)) {
            return order == '-' ? (optarg = words[optind++], 1) : -1;
        }
        const bool may_be_name = names_take_one_dash && (word[2] != '\0' || !rule_for(word[1]));
        if (names != nullptr && (word[1] == '-' || may_be_name)) {
            if (const auto result = next_name(word)) {
                return *result;
            }
        }
        letters = word + 1;
        return next_letter();
    }

    // Moves the operands that were passed behind the options that were read since.
    void gather_operands() const {
        operands_end = std::min(operands_end, optind);
        operands_start = std::min(operands_start, optind);
        if (operands_start != operands_end) {
            std::rotate(words + operands_start, words + operands_end, words + optind);
        }
        operands_start += optind - operands_end;
        operands_end = optind;
    }

    [[nodiscard]] const char* rule_for(char letter) const {
        return letter == ':' ? nullptr : std::strchr(rules, letter);
    }

    template <typename... Values>
    int refuse(int culprit, const char* format, Values... values) const {
        optopt = culprit;
        if (opterr != 0 && *rules != ':') {
            std::fprintf(stderr, format, words[0], values...);
        }
        return '?';
    }

    // Whether there was a next word.
    [[nodiscard]] bool take_value() const {
        optarg = optind < count ? words[optind++] : nullptr;
        return optarg != nullptr;
    }

    [[nodiscard]] int next_letter() const {
        const char letter = *letters++;
        const char* rule = rule_for(letter);
        const bool takes_value = rule != nullptr && rule[1] == ':';
        if (takes_value || *letters == '\0') {
            optarg = *letters != '\0' ? letters : nullptr;
            letters = nullptr;
            ++optind;
        }
        if (rule == nullptr) {
            return refuse(letter, "%s: invalid option -- '%c'\n", letter);
        }
        if (takes_value && rule[2] != ':' && optarg == nullptr && !take_value()) {
            refuse(letter, "%s: option requires an argument -- '%c'\n", letter);
            return *rules == ':' ? ':' : '?';
        }
        return letter;
    }

    // The option of that name, or else the only one that starts so.
    const option* find(std::string_view name, bool& is_ambiguous) const {
        const option* found = nullptr;
        for (const option* each = names; each->name != nullptr; ++each) {
            if (each->name == name) {
                is_ambiguous = false;
                return each;
            }
            if (std::string_view(each->name).starts_with(name)) {
                found = found != nullptr ? found : each;
                is_ambiguous = is_ambiguous || found->has_arg != each->has_arg ||
                               found->flag != each->flag || found->val != each->val;
            }
        }
        return found;
    }

    // Empty if the word is letters after all.
    std::optional<int> next_name(char* word) const {
        const char* dashes = word[1] == '-' ? "--" : "-";
        char* name = word + std::strlen(dashes);
        char* end = strchrnul(name, '=');
        bool is_ambiguous = false;
        const option* found = find({name, end}, is_ambiguous);
        if (found == nullptr && word[1] != '-' && rule_for(word[1]) != nullptr) {
            return std::nullopt;
        }
        ++optind;
        if (found == nullptr || is_ambiguous) {
            return refuse(0,
                          is_ambiguous ? "%s: option '%s' is ambiguous\n"
                                       : "%s: unrecognized option '%s'\n",
                          word);
        }
        if (*end == '=' && found->has_arg == no_argument) {
            return refuse(found->val, "%s: option '%s%s' doesn't allow an argument\n", dashes,
                          found->name);
        }
        if (*end == '=') {
            optarg = end + 1;
        } else if (found->has_arg == required_argument && !take_value()) {
            refuse(found->val, "%s: option '%s%s' requires an argument\n", dashes, found->name);
            return *rules == ':' ? ':' : '?';
        }
        if (name_index != nullptr) {
            *name_index = static_cast<int>(found - names);
        }
        return found->flag != nullptr ? (*found->flag = found->val, 0) : found->val;
    }
};

} // namespace

extern "C" {

[[gnu::weak]] int getopt(int count, char* const* words, const char* rules) {
    return Parser{count, const_cast<char**>(words), rules}.next();
}

[[gnu::weak]] int getopt_long(int count, char* const* words, const char* rules, const option* names,
                              int* index) {
    return Parser{count, const_cast<char**>(words), rules, names, index}.next();
}

[[gnu::weak]] int getopt_long_only(int count, char* const* words, const char* rules,
                                   const option* names, int* index) {
    return Parser{count, const_cast<char**>(words), rules, names, index, true}.next();
}
}
