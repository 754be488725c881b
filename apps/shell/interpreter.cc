#include "apps/shell/interpreter.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>

#include "apps/shell/commands/commands.h"
#include "apps/shell/parser.h"
#include "apps/shell/pattern.h"
#include "apps/shell/program.h"
#include "apps/shell/text.h"
#include "libfs/common/result.h"

namespace shell {
namespace {

constexpr int misuse_status = 2;

int last_status = 0;

// Points the standard descriptors elsewhere for the length of one command.
class Redirections {
public:
    OrErrno<void> apply(const Redirection& redirection) {
        Descriptor& original = originals_[static_cast<std::size_t>(redirection.descriptor)];
        if (original.number() < 0) {
            original = Descriptor(dup(redirection.descriptor));
            TRY(checked(original.number()));
        }
        if (redirection.kind == Redirection::Kind::duplicate) {
            return checked(dup2(redirection.target[0] - '0', redirection.descriptor));
        }
        int flags = O_RDONLY;
        if (redirection.kind != Redirection::Kind::read) {
            const bool appends = redirection.kind == Redirection::Kind::append;
            flags = O_WRONLY | O_CREAT | (appends ? O_APPEND : O_TRUNC);
        }
        opened_.emplace_back(redirection.target, TRY(Descriptor::open(redirection.target, flags)));
        return checked(dup2(opened_.back().second.number(), redirection.descriptor));
    }

    // dup2 drops the error of a last close, so each file is held open until after it.
    void undo(Invocation& shell) {
        for (std::size_t number = 0; number < originals_.size(); ++number) {
            if (originals_[number].number() >= 0) {
                dup2(originals_[number].number(), static_cast<int>(number));
            }
        }
        for (auto& [path, file] : opened_) {
            shell.check(file.close(), path);
        }
    }

private:
    std::array<Descriptor, 3> originals_;
    std::vector<std::pair<std::string, Descriptor>> opened_;
};

// The command still gets what was found on a damaged volume, but can't succeed.
Words expand_words(const std::vector<Word>& words, Invocation& shell) {
    Words expanded;
    for (const Word& word : words) {
        const auto [paths, damaged] =
            has_wildcard(word.pattern) ? expand(word.pattern) : Expansion{};
        if (damaged) {
            shell.fail(word.text, EIO);
        }
        if (paths.empty()) {
            expanded.push_back(word.text);
        }
        expanded.insert(expanded.end(), paths.begin(), paths.end());
    }
    return expanded;
}

int run_simple(const SimpleCommand& command) {
    Invocation shell({"shell"});
    const Words words = expand_words(command.words, shell);
    Redirections redirections;
    bool ready = true;
    for (const Redirection& redirection : command.redirections) {
        ready = ready && shell.check(redirections.apply(redirection), redirection.target);
    }
    const int status = ready && !words.empty() ? run_command(words) : 0;
    redirections.undo(shell);
    return status != 0 ? status : shell.finish();
}

void run_statement(const Statement& statement) {
    using enum SimpleCommand::Condition;
    for (const SimpleCommand& command : statement) {
        if (command.condition != (last_status == 0 ? after_failure : after_success)) {
            last_status = run_simple(command);
        }
    }
}

} // namespace

int run_command(const Words& words) {
    if (words[0].contains('/')) {
        return run_program(words);
    }
    for (const Builtin& builtin : builtins()) {
        if (builtin.name != words[0]) {
            continue;
        }
        if (words.size() == 2 && words[1] == "--help" && words[0] != "echo") {
            return run_command({"help", words[0]});
        }
        Invocation call(words);
        builtin.run(call);
        return call.finish();
    }
    complain("shell: " + quoted_if_needed(words[0]) + ": command not found\n");
    return not_found_status;
}

int run_script(std::string_view script, bool stop_at_failure) {
    for (;;) {
        const auto statement = parse_statement(script);
        if (!statement) {
            complain("shell: syntax error: " + statement.error().message + "\n");
            return last_status = misuse_status;
        }
        run_statement(*statement);
        if (statement->empty() || (stop_at_failure && last_status != 0)) {
            return last_status;
        }
    }
}

bool needs_more(std::string_view script) {
    for (;;) {
        const auto statement = parse_statement(script);
        if (!statement || statement->empty()) {
            return !statement && statement.error().incomplete;
        }
    }
}

void commands::exit(Invocation& call) {
    const auto status = call.operands().empty() ? last_status : parse_size(call.operands()[0]);
    if (status) {
        std::exit(static_cast<int>(*status % 256));
    }
    call.fail(quoted_if_needed(call.operands()[0]) + ": numeric argument required");
}

} // namespace shell
