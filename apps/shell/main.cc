// The shell takes its commands from one of three places: the boot bundle (--batch), a person at a
// terminal (--terminal), or else its standard input.
#include <task/console.h>
#include <task/task.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "apps/shell/commands/commands.h"
#include "apps/shell/interpreter.h"
#include "apps/shell/line_editor.h"
#include "apps/shell/parser.h"
#include "libfs/common/terminal_text.h"

namespace shell {
namespace {

int run_batch() {
    const auto input = task::input();
    std::string_view pieces(reinterpret_cast<const char*>(input.data()), input.size());
    while (!pieces.empty()) {
        const std::string_view piece = pieces.substr(0, pieces.find('\0'));
        if (const int status = run_script(clean_script(piece), true); status != 0) {
            return status;
        }
        pieces.remove_prefix(std::min(pieces.size(), piece.size() + 1));
    }
    return 0;
}

// A byte at a time, so that the lines after a command are still there for it to read.
std::string read_line() {
    std::string line;
    char byte = 0;
    while (byte != '\n' && read(STDIN_FILENO, &byte, 1) == 1) {
        line += byte;
    }
    return line;
}

int run_piped() {
    std::string script;
    for (std::string line = read_line(); !line.empty(); line = read_line()) {
        script += clean_script(line);
        if (!needs_more(script)) {
            run_script(std::exchange(script, {}), false);
        }
    }
    return run_script(script, false);
}

Words completions(const std::string& prefix, bool is_command) {
    Words words;
    if (is_command && !prefix.contains('/')) {
        for (const Builtin& builtin : builtins()) {
            words.emplace_back(builtin.name);
        }
    } else {
        const std::string directory = prefix.substr(0, prefix.rfind('/') + 1);
        for (const Name& name : read_directory(directory + ".").value_or(Names{})) {
            words.push_back(directory + name.text +
                            (leads_to_directory(directory + name.text, name) ? "/" : ""));
        }
    }
    std::erase_if(words, [&](const std::string& word) { return !word.starts_with(prefix); });
    std::sort(words.begin(), words.end());
    return words;
}

std::string prompt() {
    constexpr std::size_t widest = 30;
    const std::string path = working_directory().value_or("");
    std::string_view shown = path;
    while (utf8::width(shown) > widest) {
        shown.remove_prefix(utf8::decode(shown).length);
    }
    return std::string("baklava:").append(shown == path ? "" : "…").append(shown).append("$ ");
}

LineEditor::Event edit_line(LineEditor& editor) {
    for (auto event = LineEditor::Event::none;;) {
        static_cast<void>(write_all(STDOUT_FILENO, editor.take_output()));
        if (event != LineEditor::Event::none) {
            return event;
        }
        char key = 0;
        const auto count = task::console::read(std::as_writable_bytes(std::span(&key, 1)));
        event = count == 1U ? editor.feed(key) : LineEditor::Event::end_of_input;
    }
}

int run_interactive() {
    static_cast<void>(write_all(STDOUT_FILENO, "Type help for the commands, or poweroff.\n"));
    LineEditor editor(completions);
    for (std::string script;;) {
        editor.start(script.empty() ? prompt() : "> ");
        const LineEditor::Event event = edit_line(editor);
        if (event == LineEditor::Event::end_of_input) {
            return 0;
        }
        script += editor.line() + "\n";
        if (event == LineEditor::Event::cancelled) {
            script.clear();
        } else if (!needs_more(script)) {
            run_script(std::exchange(script, {}), false);
        }
    }
}

} // namespace
} // namespace shell

int main(int argc, char** argv) {
    bool batch = false;
    for (const std::string_view argument : std::span(argv, argc).subspan(1)) {
        if (argument == "--batch") {
            batch = true;
        } else if (argument == "--terminal") {
            setenv("BAKLAVA_TERMINAL", "1", 1);
        } else {
            shell::complain(std::string("shell: unknown argument: ").append(argument) + "\n");
            return 2;
        }
    }
    if (batch) {
        return shell::run_batch();
    }
    return isatty(STDIN_FILENO) != 0 ? shell::run_interactive() : shell::run_piped();
}
