#include "apps/shell/parser.h"

#include <algorithm>

#include "libfs/common/result.h"

namespace shell {
namespace {

template <typename T>
using Parsed = std::expected<T, SyntaxError>;

constexpr std::string_view word_ends = " \t\n;&|<>()`";

std::unexpected<SyntaxError> incomplete(std::string message) {
    return std::unexpected(SyntaxError{std::move(message), true});
}

std::unexpected<SyntaxError> stray(std::string_view source) {
    if (source.empty() || source[0] == '\n') {
        return std::unexpected(SyntaxError{"unexpected end of line"});
    }
    std::string message = std::string("unexpected '") + source[0] + "'";
    if (std::string_view("|&()`").contains(source[0])) {
        message += " (there are no pipes, jobs or subshells; quote it if it is part of a name)";
    }
    return std::unexpected(SyntaxError{message});
}

bool accept(std::string_view& source, std::string_view token) {
    if (!source.starts_with(token)) {
        return false;
    }
    source.remove_prefix(token.size());
    return true;
}

char take(std::string_view& source) {
    const char first = source[0];
    source.remove_prefix(1);
    return first;
}

void skip_blanks(std::string_view& source) {
    while (accept(source, " ") || accept(source, "\t") ||
           (source.size() > 2 && accept(source, "\\\n"))) {
    }
    if (source.starts_with('#')) {
        source.remove_prefix(std::min(source.find('\n'), source.size()));
    }
}

void skip_empty_lines(std::string_view& source) {
    skip_blanks(source);
    while (accept(source, "\n")) {
        skip_blanks(source);
    }
}

void add_quoted(Word& word, char byte) {
    word.text += byte;
    if (std::string_view("*?[]\\!^-").contains(byte)) {
        word.pattern += '\\';
    }
    word.pattern += byte;
}

Parsed<void> parse_quoted(std::string_view& source, char quote, Word& word) {
    while (!source.empty()) {
        char byte = take(source);
        if (byte == quote) {
            return {};
        }
        if (quote == '"' && byte == '\\' && !source.empty()) {
            if (accept(source, "\n")) {
                continue;
            }
            if (std::string_view("\"\\$`").contains(source[0])) {
                byte = take(source);
            }
        }
        add_quoted(word, byte);
    }
    return incomplete(std::string("missing closing ") + quote);
}

Parsed<Word> parse_word(std::string_view& source) {
    if (source.empty() || word_ends.contains(source[0])) {
        return stray(source);
    }
    Word word;
    while (!source.empty() && !word_ends.contains(source[0])) {
        const char byte = take(source);
        if (byte == '\'' || byte == '"') {
            TRY(parse_quoted(source, byte, word));
        } else if (byte != '\\' || source.empty()) {
            word.text += byte;
            word.pattern += byte;
        } else if (!accept(source, "\n")) {
            add_quoted(word, take(source));
        } else if (source.empty()) {
            return incomplete("no line follows the backslash");
        }
    }
    return word;
}

bool is_digit(char byte) {
    return byte >= '0' && byte <= '9';
}

bool at_redirection(std::string_view source) {
    if (is_digit(source[0])) {
        source.remove_prefix(1);
    }
    return source.starts_with('<') || source.starts_with('>');
}

Parsed<Redirection> parse_redirection(std::string_view& source) {
    using enum Redirection::Kind;
    Redirection result{source[0] == '<' ? 0 : 1, write, {}};
    if (is_digit(source[0])) {
        result.descriptor = take(source) - '0';
    }
    if (accept(source, ">>")) {
        result.kind = append;
    } else if (accept(source, ">&")) {
        result.kind = duplicate;
    } else if (take(source) == '<') {
        result.kind = read;
    }
    skip_blanks(source);
    result.target = TRY(parse_word(source)).text;
    const bool standard = result.target == "0" || result.target == "1" || result.target == "2";
    if (result.descriptor > 2 || (result.kind == duplicate && !standard)) {
        return std::unexpected(SyntaxError{"only descriptors 0, 1 and 2 can be redirected"});
    }
    return result;
}

bool at_command_end(std::string_view source) {
    return source.empty() || source[0] == '\n' || source[0] == ';' || source.starts_with("&&") ||
           source.starts_with("||");
}

Parsed<SimpleCommand> parse_command(std::string_view& source) {
    if (at_command_end(source)) {
        return stray(source);
    }
    SimpleCommand command;
    while (!at_command_end(source)) {
        if (at_redirection(source)) {
            command.redirections.push_back(TRY(parse_redirection(source)));
        } else {
            command.words.push_back(TRY(parse_word(source)));
        }
        skip_blanks(source);
    }
    return command;
}

} // namespace

std::string clean_script(std::string_view script) {
    accept(script, "\xef\xbb\xbf");
    std::string clean;
    while (!script.empty()) {
        const char byte = take(script);
        if (byte != '\r' || !(script.empty() || script[0] == '\n')) {
            clean += byte;
        }
    }
    return clean;
}

std::expected<Statement, SyntaxError> parse_statement(std::string_view& source) {
    using enum SimpleCommand::Condition;
    Statement statement;
    skip_empty_lines(source);
    for (auto condition = always; !source.empty();) {
        statement.push_back(TRY(parse_command(source)));
        statement.back().condition = condition;
        if (accept(source, "&&")) {
            condition = after_success;
        } else if (accept(source, "||")) {
            condition = after_failure;
        } else {
            accept(source, ";");
            return statement;
        }
        skip_empty_lines(source);
    }
    if (!statement.empty()) {
        return incomplete("no command follows '&&' or '||'");
    }
    return statement;
}

} // namespace shell
