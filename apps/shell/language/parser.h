// The shell's language: simple commands with sh's quoting and redirections, joined by `|`, `;`,
// `&`, `&&`, `||` and line ends. Nothing expands a variable.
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
    std::string source;
};

struct Redirection {
    enum class Kind : std::uint8_t { read, write, append, duplicate };

    int descriptor;
    Kind kind;
    std::string target; // a path; for `duplicate`, a digit
};

struct SimpleCommand {
    std::vector<std::string> assignments; // each NAME=VALUE
    std::vector<Word> words;
    std::vector<Redirection> redirections;
};

struct Pipeline {
    enum class Condition : std::uint8_t { always, after_success, after_failure };
    enum class Timing : std::uint8_t { none, usual, portable }; // by `time` and `time -p`

    Condition condition = Condition::always;
    Timing timing = Timing::none;
    std::vector<SimpleCommand> commands;
};

struct Statement {
    std::vector<Pipeline> pipelines; // joined by `&&` and `||`
    bool is_background = false;
    std::string source; // without the `&`
};

struct SyntaxError {
    std::string message;
    bool incomplete = false; // another line could mend it
};

// Drops a byte order mark, and the CR of each CRLF.
std::string clean_script(std::string_view script);

// What becomes of a `$` that sh would expand. A person means the character, as in $RECYCLE.BIN, but
// what was written for sh would do something else than it says.
enum class Dollar : std::uint8_t { ordinary, refused };

// Takes the next statement off the front of `source`. One without pipelines means the end.
std::expected<Statement, SyntaxError> parse_statement(std::string_view& source,
                                                      Dollar dollar = Dollar::ordinary);

bool is_variable_name(std::string_view text);

// A word that parses back to `text`, and is neither a pattern nor an assignment.
std::string source_of(std::string_view text);

} // namespace shell
