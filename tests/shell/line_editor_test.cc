#include "apps/shell/line_editor.h"

#include <doctest/doctest.h>

#include <random>

#include "libfs/common/terminal_text.h"

namespace {

using namespace shell;
using Event = LineEditor::Event;

std::vector<std::string> complete(const std::string& prefix, bool is_command) {
    std::vector<std::string> words{"docs/", "my file", "cafè", "café", "it's"};
    if (is_command) {
        words = {"cat"};
    }
    std::erase_if(words, [&](const std::string& word) { return !word.starts_with(prefix); });
    return words;
}

struct Session {
    Session() { editor.start("$ "); }

    // The last line that `keys` finished.
    std::string type(std::string_view keys) {
        std::string line = "(none)";
        for (const char key : keys) {
            if (const Event event = editor.feed(key); event != Event::none) {
                line = event == Event::line ? editor.line() : "(cancelled)";
                line = event == Event::end_of_input ? "(end)" : line;
                editor.start("$ ");
            }
        }
        return line;
    }

    LineEditor editor{complete, 20};
};

TEST_CASE_FIXTURE(Session, "typing only echoes") {
    CHECK(type("lé\r\n") == "lé");
    CHECK(editor.take_output() == "$ lé\r\n$ ");
}

TEST_CASE_FIXTURE(Session, "keys move and erase whole characters") {
    CHECK(type("aé日\x7f\x7fz\r") == "az");
    CHECK(type("ae\xcc\x81\x7f\r") == "a");
    CHECK(type("é日\x1b[D\x1b[D-\x1b[C+\r") == "-é+日");
    CHECK(type("b\001a\005c\x1b[H<\x1bOF>\x1b[1~\x1b[3~\004\r") == "bc>");
    CHECK(type("one two  \027x\r") == "one x");
    CHECK(type("one two\x1b[1;5D\013\r") == "one ");
    CHECK(type("one two\002\025\r") == "o");
    CHECK(type("a\xff\xc3z\x1b[15~\r") == "az");
    CHECK(type("abc\003") == "(cancelled)");
    CHECK(type("abc\004") == "(none)");
    CHECK(type("\025\004") == "(end)");
}

TEST_CASE_FIXTURE(Session, "history keeps the line in hand, and skips repeats") {
    type("one\rtwo\rtwo\r\rlost\003");
    CHECK(type("\x1b[A\x1b[A\r") == "one");
    CHECK(type("draft\x1b[A\x1b[B\x1b[B\r") == "draft");
    CHECK(type("\020\020\020\020\020\020\020\016!\r") == "two!");
}

TEST_CASE_FIXTURE(Session, "completion quotes what it adds") {
    CHECK(type("c\tm\td\t\r") == "cat my\\ file docs/");
    CHECK(type("cat 'm\t'i\t\r") == "cat 'my file' 'it'\\''s' ");
    CHECK(type("ls; c\tc\t\t\r") == "ls; cat caf");
    CHECK(editor.take_output().contains("cafè  café"));
}

TEST_CASE_FIXTURE(Session, "no keys make it draw beyond the screen or split a character") {
    const std::vector<std::string_view> keys{"a",    "a",      "é",      "日",     "日",
                                             " ",    "\x7f",   "\x1b[D", "\x1b[C", "\x1b[A",
                                             "\001", "\x1b[B", "\005",   "\027",   "\xcc\x81"};
    type("a line that is wider than the screen\r");
    editor.take_output();
    std::mt19937 random(3);
    std::size_t column = 2;
    for (int round = 0; round < 20000; ++round) {
        type(keys[random() % keys.size()]);
        const std::string drawn = editor.take_output();
        for (std::string_view rest = drawn; !rest.empty();) {
            const auto [code, length] = utf8::decode(rest);
            REQUIRE(code != utf8::invalid);
            if (code == '\r' || code == '\b') {
                column = code == '\r' ? 0 : column - 1;
            } else if (code != '\x1b') {
                column += utf8::width(code);
            }
            REQUIRE(column < 20);
            rest.remove_prefix(code == '\x1b' ? 3 : length);
        }
    }
}

} // namespace
