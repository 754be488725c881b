// The shell takes its commands from one of four places: its parent (-c COMMANDS, or a FILE), the
// boot bundle (--batch), a person at a terminal (--terminal), or else its standard input.
#include <fcntl.h>
#include <task/console.h>
#include <task/memory.h>
#include <task/task.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "apps/shell/commands/commands.h"
#include "apps/shell/interruption.h"
#include "apps/shell/language/interpreter.h"
#include "apps/shell/language/parser.h"
#include "apps/shell/line_editor.h"
#include "apps/shell/parcel.h"
#include "libfs/common/result.h"
#include "libfs/common/terminal_text.h"

namespace shell {
namespace {

std::string_view as_text(std::span<const std::byte> bytes) {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

int run_batch() {
    std::string_view pieces = as_text(task::input());
    while (!pieces.empty()) {
        const std::string_view piece = pieces.substr(0, pieces.find('\0'));
        if (const int status = run_script(clean_script(piece), true); status != 0) {
            return status;
        }
        pieces.remove_prefix(std::min(pieces.size(), piece.size() + 1));
    }
    return 0;
}

OrErrno<std::string> read_script(const std::string& path) {
    constexpr std::size_t longest = std::size_t{8} << 20;
    const Descriptor file = TRY(Descriptor::open(path, O_RDONLY));
    for (std::string script; script.size() <= longest;) {
        const std::string_view piece = TRY(read_some(file.number(), copy_buffer()));
        if (piece.contains('\0')) {
            return std::unexpected(ENOEXEC);
        }
        if (piece.empty()) {
            return clean_script(script);
        }
        script += piece;
    }
    return std::unexpected(EFBIG);
}

// As /bin/sh. Further arguments would be $1 and the like, which a script can't ask for.
int run_for_parent(const Words& arguments) {
    interruption::catch_signals();
    if (arguments[0] == copy_option || arguments[0] == "-c") {
        const std::size_t at = arguments.size() > 2 && arguments[1] == "--" ? 2 : 1;
        return run_script(arguments[at], false,
                          arguments[0] == "-c" ? Dollar::refused : Dollar::ordinary);
    }
    const auto script = read_script(arguments[0]);
    if (!Invocation({"sh"}).check(script, arguments[0])) {
        return script.error() == ENOENT ? not_found_status : not_runnable_status;
    }
    return run_script(*script, false, Dollar::refused);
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

// A syntax error ends it, as it does sh: the lines that follow may be the inside of an `if`.
int run_piped() {
    std::string script;
    for (std::string line = read_line(); !line.empty(); line = read_line()) {
        script += clean_script(line);
        if (const auto error = find_syntax_error(script); !error) {
            run_script(std::exchange(script, {}), false);
        } else if (!error->incomplete) {
            leave(run_script(script, false), background::Parting::stop);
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
        interruption::forget(); // a Ctrl-C that came as the last command ended
        event = count == 1U ? editor.feed(key) : LineEditor::Event::end_of_input;
    }
}

int run_interactive() {
    static_cast<void>(write_all(STDOUT_FILENO, "Type help for the commands, or poweroff.\n"));
    LineEditor editor(completions);
    interruption::watch_keyboard();
    for (std::string script;;) {
        background::announce();
        editor.start(script.empty() ? prompt() : "> ");
        const LineEditor::Event event = edit_line(editor);
        if (event == LineEditor::Event::end_of_input) {
            interruption::begin_command(); // to wait for the jobs
            return 0;
        }
        script += editor.line() + "\n";
        if (event == LineEditor::Event::cancelled) {
            script.clear();
        } else if (const auto error = find_syntax_error(script); !error || !error->incomplete) {
            interruption::begin_command();
            run_script(std::exchange(script, {}), false);
            interruption::end_command();
        }
    }
}

} // namespace
} // namespace shell

int main(int argc, char** argv) {
    using shell::background::Parting;
    // A command that changes files must not stop half way because nobody reads what it prints.
    std::signal(SIGPIPE, SIG_IGN);
    const shell::Words arguments(argv + 1, argv + argc);
    if (!arguments.empty() &&
        (!arguments[0].starts_with('-') ||
         (arguments.size() > 1 && (arguments[0] == "-c" || arguments[0] == shell::copy_option)))) {
        shell::leave(shell::run_for_parent(arguments), Parting::wait);
    }
    setenv("PWD", "/", 0);
    bool batch = false;
    for (const std::string& argument : arguments) {
        if (argument == "--batch") {
            batch = true;
        } else if (argument == "--terminal") {
            setenv("BAKLAVA_TERMINAL", "1", 1);
        } else if (argument != "--put") {
            shell::complain("shell: unknown argument: " + argument + "\n");
            return 2;
        } else if (!shell::unpack(shell::as_text(task::device_memory()))) {
            return 1;
        }
    }
    if (batch) {
        const int status = shell::run_batch();
        // The command that would have ended a job may be among those that now don't run.
        shell::leave(status, status == 0 ? Parting::wait : Parting::stop);
    }
    shell::leave(isatty(STDIN_FILENO) != 0 ? shell::run_interactive() : shell::run_piped(),
                 Parting::wait);
}
