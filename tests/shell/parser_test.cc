#include "apps/shell/language/parser.h"

#include <doctest/doctest.h>

#include <array>
#include <random>

#include "apps/shell/language/pattern.h"
#include "apps/shell/text.h"

namespace {

using namespace shell;

// Assignments in braces, words in brackets, then redirections.
std::string shown(const SimpleCommand& command) {
    std::string text;
    for (const std::string& assignment : command.assignments) {
        text += "{" + assignment + "}";
    }
    for (const Word& word : command.words) {
        text += "[" + word.text + "]";
    }
    for (const Redirection& to : command.redirections) {
        text += std::to_string(to.descriptor) +
                std::array{"<", ">", ">>", ">&"}[static_cast<std::size_t>(to.kind)] + to.target;
    }
    return text;
}

std::string parsed(std::string_view source, Dollar dollar = Dollar::ordinary) {
    std::string text;
    for (;;) {
        const auto statement = parse_statement(source, dollar);
        if (!statement) {
            return text + (statement.error().incomplete ? "incomplete" : "error");
        }
        if (statement->pipelines.empty()) {
            return text;
        }
        for (const Pipeline& pipeline : statement->pipelines) {
            text += std::array{"", "&&", "||"}[static_cast<std::size_t>(pipeline.condition)];
            text += std::array{"", "T", "P"}[static_cast<std::size_t>(pipeline.timing)];
            for (const SimpleCommand& command : pipeline.commands) {
                text += (&command == pipeline.commands.data() ? "" : "|") + shown(command);
            }
        }
        text += statement->is_background ? "&" : ";";
    }
}

std::string random_text(std::mt19937& random, std::string_view alphabet) {
    std::string text(random() % 12, ' ');
    for (char& byte : text) {
        byte = alphabet[random() % alphabet.size()];
    }
    return text;
}

TEST_CASE("words are quoted as in sh") {
    CHECK(parsed(R"(a 'b c'"d"\ e '' "\$\x\"" '\')") == R"([a][b cd e][][$\x"][\];)");
    CHECK(parsed("a\\\nb \\\n c 'd\ne'") == "[ab][c][d\ne];");
    CHECK(parsed("ls $RECYCLE.BIN {}") == "[ls][$RECYCLE.BIN][{}];");
    CHECK(parsed("# all\n\n a#b '#' # it's\nc") == "[a#b][#];[c];");
}

TEST_CASE("commands are joined and redirected") {
    CHECK(parsed("a;b&&c ||\nd;") == "[a];[b]&&[c]||[d];");
    CHECK(parsed(">x a2>>'y z' 2>&1 <in '2'>q") == "[a2][2]1>x1>>y z2>&10<in1>q;");
    CHECK(parsed("a|b |\nc||d&e &>f&") == "[a]|[b]|[c]||[d]&[e]1>f2>&1&");
    CHECK(parsed("time a|b && time -p c; 'time' d; time") == "T[a]|[b]&&P[c];[time][d];[time];");
    CHECK(parsed("A=1 B='$c d' e F=$G; 'H'=2; 1=2") == "{A=1}{B=$c d}[e][F=$G];[H=2];[1=2];");
}

TEST_CASE("what the shell lacks is refused, never taken for a name") {
    for (const char* source :
         {"a | | b", "a |& b", "&", "export A=$B", "A=\"${B}\" c", "(a)", "a `b`", "a >", "a > ;",
          ";", "a 3>x", "a >&x", "a <<b", "&& a", "if a", "set -e"}) {
        CHECK_MESSAGE(parsed(source) == "error", source);
    }
    for (const char* source : {"a $B", "a \"$1\"", "a >${B}", "a $?", "a \"$(b)\"", "a \"`b`\""}) {
        CHECK_MESSAGE(parsed(source, Dollar::refused) == "error", source);
    }
    CHECK(parsed("a '$B' \\$C \"\\$D\" e$ if", Dollar::refused) == "[a][$B][$C][$D][e$][if];");
    for (const char* source : {"a |\n", "a 'b", "a \"b\\", "a &&\n", "a \\\n", "a\\\n"}) {
        CHECK_MESSAGE(parsed(source) == "incomplete", source);
    }
}

TEST_CASE("a script from a Windows editor reads like a clean one") {
    CHECK(clean_script("\xef\xbb\xbfls \\\r\n-l\r\n'x\ry'\r") == "ls \\\n-l\n'x\ry'");
}

TEST_CASE("a quoted name parses back to itself, and matches only itself") {
    std::mt19937 random(1);
    for (int round = 0; round < 5000; ++round) {
        const std::string name = random_text(random, "ab '\"\\*?[]!-;#|>$");
        const std::string spelled = round % 2 == 0 ? quoted_if_needed(name) : source_of(name);
        std::string_view source = spelled;
        const Word word =
            parse_statement(source).value().pipelines.at(0).commands.at(0).words.at(0);
        REQUIRE(word.text == name);
        REQUIRE(!has_wildcard(word.pattern));
        REQUIRE(matches(word.pattern, name));
    }
}

TEST_CASE("any input parses to an end") {
    std::mt19937 random(2);
    for (int round = 0; round < 20000; ++round) {
        const std::string source = random_text(random, "a1 \n'\"\\;&|<>#(");
        REQUIRE(parsed(source).size() < 100);
    }
}

TEST_CASE("patterns match characters, not bytes") {
    CHECK(matches("caf?", "café"));
    CHECK(matches("*[à-ÿ]", "café"));
    CHECK(matches("a*b*c", "abxbbc"));
    CHECK(matches("[]-]", "-"));
    CHECK(matches("[a", "[a"));
    CHECK(!matches("caf??", "café"));
    CHECK(!matches("[!a-c]", "b"));
    CHECK(!matches("\\*", "a"));
    CHECK(!matches("*a*a*a*a*a*a*a*a*a*a*b", std::string(255, 'a')));
}

} // namespace
