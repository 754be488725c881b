#include "apps/shell/language/interpreter.h"

#include <csignal>
#include <cstdlib>
#include <ctime>

#include "apps/shell/commands/commands.h"
#include "apps/shell/interruption.h"
#include "apps/shell/text.h"

namespace shell {
namespace {

constexpr int misuse_status = 2;

int last_status = 0;

std::int64_t milliseconds() {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

// Most of a command's work is done by servers, so only the time that passes says what it cost.
template <typename Run>
int timed(Pipeline::Timing timing, Run run) {
    if (timing == Pipeline::Timing::none) {
        return run();
    }
    const std::int64_t start = milliseconds();
    const int status = run();
    const std::int64_t elapsed = milliseconds() - start;
    const std::string fraction = "." + pad_left(std::to_string(elapsed % 1000), 3, '0');
    complain(timing == Pipeline::Timing::portable
                 ? "real " + std::to_string(elapsed / 1000) + fraction.substr(0, 3) + "\n"
                 : "\nreal\t" + std::to_string(elapsed / 60'000) + "m" +
                       std::to_string(elapsed / 1000 % 60) + fraction + "s\n");
    return status;
}

int run_child(const Words& words, const std::string& app = "") {
    Job job(Job::Place::foreground);
    job.start_command(words, app);
    job.wait();
    return job.status();
}

int run_simple(const SimpleCommand& command) {
    Invocation shell({"shell"});
    const Words words = expand_words(command.words, shell);
    HeldFiles files;
    int status = 0;
    if (Setting setting; setting.apply(command, files, shell) && !words.empty()) {
        status = run_command(words);
    }
    files.close(shell);
    const bool may_hide_failure = status <= 1 || status == interruption::status_of(SIGPIPE);
    if (shell.finish() == 0 || !may_hide_failure) {
        return status;
    }
    const Builtin* builtin = words.empty() ? nullptr : find_builtin(words[0]);
    return builtin != nullptr ? builtin->failure_status : 1;
}

int run_pipeline(const Pipeline& pipeline) {
    if (pipeline.commands.size() == 1) {
        return run_simple(pipeline.commands[0]);
    }
    Job job(Job::Place::foreground);
    job.start_pipeline(pipeline.commands);
    job.wait();
    return job.status();
}

void run_statement(const Statement& statement) {
    using enum Pipeline::Condition;
    background::collect();
    if (statement.is_background) {
        background::start(statement);
        last_status = 0;
        return;
    }
    for (const Pipeline& pipeline : statement.pipelines) {
        if (pipeline.condition == (last_status == 0 ? after_failure : after_success)) {
            continue;
        }
        last_status = timed(pipeline.timing, [&] { return run_pipeline(pipeline); });
        // A program that outlived Ctrl-C has given it a meaning of its own.
        if (interruption::cause == SIGINT && last_status < interruption::status_of(0)) {
            interruption::forget();
        }
        if (interruption::cause != 0) {
            return;
        }
    }
}

} // namespace

int run_command(const Words& words) {
    if (interruption::is_due()) {
        return interruption::status_of(interruption::cause);
    }
    const Builtin* builtin = find_builtin(words[0]);
    if (builtin == nullptr) {
        return run_child(words);
    }
    if (words.size() == 2 && words[1] == "--help" && words[0] != "echo") {
        return run_command({"help", words[0]});
    }
    Invocation call(words, builtin->failure_status);
    builtin->run(call);
    const int status = call.finish();
    const int cause = interruption::cause;
    return cause != 0 && !builtin->runs_command ? interruption::status_of(cause) : status;
}

int run_script(std::string_view script, bool stop_at_failure, Dollar dollar) {
    for (;;) {
        const auto statement = parse_statement(script, dollar);
        if (!statement) {
            complain("shell: syntax error: " + statement.error().message + "\n");
            return last_status = misuse_status;
        }
        run_statement(*statement);
        if (statement->pipelines.empty() || interruption::cause != 0 ||
            (stop_at_failure && last_status != 0)) {
            return last_status;
        }
    }
}

std::optional<SyntaxError> find_syntax_error(std::string_view script) {
    for (;;) {
        const auto statement = parse_statement(script);
        if (!statement || statement->pipelines.empty()) {
            return statement ? std::nullopt : std::optional(statement.error());
        }
    }
}

void leave(int status, background::Parting parting) {
    const bool all_is_well = background::finish(parting);
    interruption::leave_keyboard();
    if (!interruption::has_keyboard()) {
        interruption::pass_on();
    }
    std::exit(status != 0 || all_is_well ? status : 1);
}

void commands::exit(Invocation& call) {
    if (call.operands().empty()) {
        leave(last_status, background::Parting::wait);
    }
    if (const auto number = parse_size(call.operands()[0])) {
        const auto status = static_cast<int>(*number % 256);
        leave(status, status == 0 ? background::Parting::wait : background::Parting::stop);
    }
    call.fail(quoted_if_needed(call.operands()[0]) + ": numeric argument required");
}

void commands::time(Invocation& call) {
    Words words = call.operands();
    const bool is_portable = !words.empty() && words[0] == "-p";
    words.erase(words.begin(), words.begin() + (is_portable ? 1 : 0));
    if (words.empty() || words[0].starts_with('-')) {
        call.misuse(words.empty() ? "missing command" : "unrecognized option " + quoted(words[0]));
        return;
    }
    call.set_status(timed(is_portable ? Pipeline::Timing::portable : Pipeline::Timing::usual,
                          [&] { return run_command(words); }));
}

void commands::as(Invocation& call) {
    const Words& words = call.operands();
    if (words.size() < 2 || words[0].empty()) {
        call.misuse(words.size() == 1 ? "missing command" : "missing app");
        return;
    }
    call.set_status(run_child({words.begin() + 1, words.end()}, words[0]));
}

void commands::sh(Invocation& call) {
    Words words = call.operands();
    if (words.empty() || (words[0].starts_with('-') && (words[0] != "-c" || words.size() < 2))) {
        call.misuse("it takes a file, or -c and commands");
        return;
    }
    words.insert(words.begin(), "sh");
    call.set_status(run_child(words));
}

} // namespace shell
