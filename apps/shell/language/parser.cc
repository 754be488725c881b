#include "apps/shell/language/parser.h"

#include <algorithm>
#include <array>

#include "libfs/common/result.h"

namespace shell {
namespace {

template <typename T>
using Parsed = std::expected<T, SyntaxError>;

constexpr std::string_view word_ends = " \t\n;&|<>()`";

// To go on after one of these would run commands that the script meant to leave out.
constexpr auto missing_keywords = std::to_array<std::string_view>(
    {"if", "for", "while", "until", "case", "function", "set", "{", "!"});

std::unexpected<SyntaxError> incomplete(std::string message) {
    return std::unexpected(SyntaxError{std::move(message), true});
}

std::unexpected<SyntaxError> stray(std::string_view source) {
    if (source.empty() || source[0] == '\n') {
        return std::unexpected(SyntaxError{"unexpected end of line"});
    }
    std::string message = std::string("unexpected '") + source[0] + "'";
    if (std::string_view("()`").contains(source[0])) {
        message += " (there are no subshells; quote it if it is part of a name)";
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

bool is_digit(char byte) {
    return byte >= '0' && byte <= '9';
}

bool is_in_names(char byte) {
    return byte == '_' || is_digit(byte) || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

// `rest` follows `byte`, which is neither escaped nor in single quotes.
Parsed<void> check_expansion(char byte, std::string_view rest, Dollar dollar) {
    const bool starts_variable =
        byte == '$' && !rest.empty() &&
        (is_in_names(rest[0]) || std::string_view("{(?$!#@*-").contains(rest[0]));
    if (dollar == Dollar::refused && (starts_variable || byte == '`')) {
        return std::unexpected(
            SyntaxError{"nothing is expanded; write the value out, or use single quotes"});
    }
    return {};
}

Parsed<void> parse_quoted(std::string_view& source, char quote, Dollar dollar, Word& word) {
    while (!source.empty()) {
        char byte = take(source);
        if (byte == quote) {
            return {};
        }
        TRY(check_expansion(byte, source, quote == '"' ? dollar : Dollar::ordinary));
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

Parsed<Word> parse_word(std::string_view& source, Dollar dollar) {
    if (source.empty() || word_ends.contains(source[0])) {
        return stray(source);
    }
    const std::string_view start = source;
    Word word;
    while (!source.empty() && !word_ends.contains(source[0])) {
        const char byte = take(source);
        if (byte == '\'' || byte == '"') {
            TRY(parse_quoted(source, byte, dollar, word));
        } else if (byte != '\\' || source.empty()) {
            word.text += byte;
            word.pattern += byte;
            TRY(check_expansion(byte, source, dollar));
        } else if (!accept(source, "\n")) {
            add_quoted(word, take(source));
        } else if (source.empty()) {
            return incomplete("no line follows the backslash");
        }
    }
    word.source = start.substr(0, start.size() - source.size());
    return word;
}

bool at_redirection(std::string_view source) {
    if (is_digit(source[0])) {
        source.remove_prefix(1);
    }
    return source.starts_with('<') || source.starts_with('>');
}

Parsed<Redirection> parse_redirection(std::string_view& source, Dollar dollar) {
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
    result.target = TRY(parse_word(source, dollar)).text;
    const bool standard = result.target == "0" || result.target == "1" || result.target == "2";
    if (result.descriptor > 2 || (result.kind == duplicate && !standard)) {
        return std::unexpected(SyntaxError{"only descriptors 0, 1 and 2 can be redirected"});
    }
    return result;
}

bool at_command_end(std::string_view source) {
    return source.empty() ||
           (std::string_view("\n;&|").contains(source[0]) && !source.starts_with("&>"));
}

Parsed<void> add_word(std::string_view& source, Dollar dollar, SimpleCommand& command) {
    const auto* after_name = std::ranges::find_if_not(source, is_in_names);
    const bool assigns = command.words.empty() && is_variable_name({source.begin(), after_name}) &&
                         after_name != source.end() && *after_name == '=';
    const bool is_exported = !command.words.empty() && command.words[0].text == "export";
    Word word = TRY(parse_word(source, assigns || is_exported ? Dollar::refused : dollar));
    if (command.words.empty() && std::ranges::count(missing_keywords, word.source) != 0) {
        return std::unexpected(SyntaxError{"this shell has no '" + word.text + "'"});
    }
    if (assigns) {
        command.assignments.push_back(std::move(word.text));
    } else {
        command.words.push_back(std::move(word));
    }
    return {};
}

Parsed<SimpleCommand> parse_command(std::string_view& source, Dollar dollar) {
    if (at_command_end(source)) {
        return stray(source);
    }
    SimpleCommand command;
    for (; !at_command_end(source); skip_blanks(source)) {
        if (accept(source, "&")) {
            command.redirections.push_back(TRY(parse_redirection(source, dollar)));
            command.redirections.push_back({2, Redirection::Kind::duplicate, "1"});
        } else if (at_redirection(source)) {
            command.redirections.push_back(TRY(parse_redirection(source, dollar)));
        } else {
            TRY(add_word(source, dollar, command));
        }
    }
    return command;
}

// Without a command after it, the word is left for the built-in `time` to answer.
bool accept_keyword(std::string_view& source, std::string_view keyword) {
    std::string_view rest = source;
    if (!accept(rest, keyword) || !(rest.starts_with(' ') || rest.starts_with('\t'))) {
        return false;
    }
    skip_blanks(rest);
    if (at_command_end(rest) || rest.starts_with("--")) {
        return false;
    }
    source = rest;
    return true;
}

Parsed<Pipeline> parse_pipeline(std::string_view& source, Dollar dollar) {
    using enum Pipeline::Timing;
    Pipeline pipeline;
    if (accept_keyword(source, "time")) {
        pipeline.timing = accept_keyword(source, "-p") ? portable : usual;
    }
    for (;;) {
        pipeline.commands.push_back(TRY(parse_command(source, dollar)));
        if (source.starts_with("||") || !accept(source, "|")) {
            return pipeline;
        }
        skip_empty_lines(source);
        if (source.empty()) {
            return incomplete("no command follows '|'");
        }
    }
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

std::expected<Statement, SyntaxError> parse_statement(std::string_view& source, Dollar dollar) {
    using enum Pipeline::Condition;
    Statement statement;
    skip_empty_lines(source);
    const std::string_view start = source;
    for (auto condition = always; !source.empty(); skip_empty_lines(source)) {
        statement.pipelines.push_back(TRY(parse_pipeline(source, dollar)));
        statement.pipelines.back().condition = condition;
        if (accept(source, "&&")) {
            condition = after_success;
        } else if (accept(source, "||")) {
            condition = after_failure;
        } else {
            statement.source = start.substr(0, start.size() - source.size());
            statement.is_background = accept(source, "&");
            if (!statement.is_background) {
                accept(source, ";");
            }
            return statement;
        }
    }
    if (!statement.pipelines.empty()) {
        return incomplete("no command follows '&&' or '||'");
    }
    return statement;
}

bool is_variable_name(std::string_view text) {
    return !text.empty() && !is_digit(text[0]) && std::ranges::all_of(text, is_in_names);
}

std::string source_of(std::string_view text) {
    std::string source = "'";
    for (const char byte : text) {
        source += byte == '\'' ? "'\\''" : std::string(1, byte);
    }
    return source + "'";
}

} // namespace shell
