// The shell's language: simple commands with sh's quoting and redirections, joined by `;`, `&&`,
// `||` and line ends. There are no variables, so `$` is an ordinary character.
#pragma once

#include <cstdint>
#include <expected>
#include <string>
#include <string_view>
#include <vector>

namespace shell {

struct Word {
    std::string text;    // with the quotes removed
    std::string pattern; // the same, with a backslash before each quoted pattern character
};

struct Redirection {
    enum class Kind : std::uint8_t { read, write, append, duplicate };

    int descriptor;
    Kind kind;
    std::string target; // a path; for `duplicate`, a digit
};

struct SimpleCommand {
    enum class Condition : std::uint8_t { always, after_success, after_failure };

    Condition condition = Condition::always;
    std::vector<Word> words;
    std::vector<Redirection> redirections;
};

// Commands joined by `&&` and `||`.
using Statement = std::vector<SimpleCommand>;

struct SyntaxError {
    std::string message;
    bool incomplete = false; // another line could mend it
};

// Drops a byte order mark, and the CR of each CRLF.
std::string clean_script(std::string_view script);

// Takes the next statement off the front of `source`. An empty one means the end.
std::expected<Statement, SyntaxError> parse_statement(std::string_view& source);

} // namespace shell
