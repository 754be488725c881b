#include "apps/shell/language/job.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <ranges>

#include "apps/shell/commands/commands.h"
#include "apps/shell/interruption.h"
#include "apps/shell/text.h"

namespace shell {
namespace {

constexpr const char* own_program = "/proc/self/exe";

std::string explain(int error, const std::string& name, const std::string& app) {
    if (!app.empty() && error == ESRCH) {
        return "the stack has no app named " + quoted(app);
    }
    if (!app.empty() && error == EPERM) {
        return "only an operator can run a command as " + quoted(app);
    }
    const char* cause = std::strerror(error);
    if (error == EPROTO) {
        cause = "built for another version of Baklava; rebuild it";
    } else if (error == EACCES && name.contains('/') && status_of(name + "/")) {
        cause = std::strerror(EISDIR);
    } else if (error == ENOENT && !name.contains('/')) {
        cause = "command not found";
    }
    return quoted_if_needed(name) + ": " + cause;
}

SimpleCommand without_input() {
    return {.redirections = {{STDIN_FILENO, Redirection::Kind::read, "/dev/null"}}};
}

// Whether nobody has told the user yet. The root task reports a crash.
bool is_news(int signal) {
    return signal != SIGINT && signal != SIGPIPE && signal != SIGSEGV && signal != SIGABRT &&
           interruption::cause == 0;
}

} // namespace

void Job::start_pipeline(const std::vector<SimpleCommand>& commands) {
    Descriptor input;
    for (const SimpleCommand& command : commands) {
        std::array ends{-1, -1};
        if (&command != &commands.back() && pipe2(ends.data(), O_CLOEXEC) != 0) {
            Invocation({"shell"}).fail("cannot make a pipe", errno);
            stages_.push_back({.status = 1});
            return;
        }
        start_stage(command, input, Descriptor(ends[1]));
        input = Descriptor(ends[0]);
    }
}

void Job::start_stage(const SimpleCommand& command, const Descriptor& input,
                      const Descriptor& output) {
    Stage& stage = stages_.emplace_back();
    Invocation shell({"shell"});
    const Builtin* builtin = command.words.empty() ? nullptr : find_builtin(command.words[0].text);
    const Words words = builtin == nullptr ? expand_words(command.words, shell) : Words{};
    Setting setting;
    const auto attach = [&](int number, const Descriptor& end) {
        return end.number() < 0 || shell.check(setting.attach(number, end.number()), "|");
    };
    const bool reads_nothing = place_ == Place::background && stages_.size() == 1;
    if ((!reads_nothing || setting.apply(without_input(), stage.files, shell)) &&
        attach(STDIN_FILENO, input) && attach(STDOUT_FILENO, output) &&
        setting.apply(command, stage.files, shell)) {
        if (builtin != nullptr) {
            // Patterns match in the copy, so any number of names fits.
            std::string script = source_of(builtin->name);
            for (const Word& word : std::span(command.words).subspan(1)) {
                script += " " + word.source;
            }
            stage.name = builtin->name;
            stage.may_answer = builtin->failure_status > 1;
            spawn(stage, own_program, {"sh", copy_option, script}, "");
        } else if (!words.empty()) {
            launch(stage, words, "");
        }
    }
    stage.lost_something = shell.finish() != 0;
}

void Job::start_command(const Words& words, const std::string& app) {
    Stage& stage = stages_.emplace_back();
    Invocation shell({"shell"});
    Setting setting;
    if (place_ == Place::foreground || setting.apply(without_input(), stage.files, shell)) {
        launch(stage, words, app);
    }
    stage.lost_something = shell.finish() != 0;
}

void Job::launch(Stage& stage, const Words& words, const std::string& app) {
    stage.name = words[0];
    if (words[0] == "sh") {
        spawn(stage, own_program, words, app);
    } else if (find_builtin(words[0]) != nullptr) {
        std::string script;
        for (const std::string& word : words) {
            script += source_of(word) + " ";
        }
        spawn(stage, own_program, {"sh", copy_option, script}, app);
    } else {
        spawn(stage, words[0].c_str(), words, app);
    }
}

void Job::spawn(Stage& stage, const char* path, const Words& arguments, const std::string& app) {
    std::vector<char*> pointers;
    for (const std::string& argument : arguments) {
        pointers.push_back(const_cast<char*>(argument.c_str()));
    }
    pointers.push_back(nullptr);
    const bool has_group = place_ == Place::background || interruption::has_keyboard();
    sigset_t ignored_here;
    sigemptyset(&ignored_here);
    sigaddset(&ignored_here, SIGPIPE);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSIGDEF | (has_group ? POSIX_SPAWN_SETPGROUP : 0));
    posix_spawnattr_setsigdefault(&attributes, &ignored_here);
    posix_spawnattr_setpgroup(&attributes, group_);
    int error = app.empty() ? 0 : posix_spawnattr_setapp_np(&attributes, app.c_str());
    // No program on a stranger's volume runs by a slip of the finger: there is no default PATH.
    if (std::strchr(path, '/') == nullptr && std::getenv("PATH") == nullptr) {
        error = ENOENT;
    }
    if (error == 0) {
        error = posix_spawnp(&stage.process, path, nullptr, &attributes, pointers.data(), environ);
    }
    posix_spawnattr_destroy(&attributes);
    if (error != 0) {
        complain("shell: " + explain(error, stage.name, app) + "\n");
        stage.process = 0;
        stage.status = error == ENOENT ? not_found_status : not_runnable_status;
        return;
    }
    group_ = has_group && group_ == 0 ? stage.process : group_;
    if (place_ == Place::foreground) {
        interruption::foreground = group_;
        if (const int early = interruption::cause; early != 0) {
            kill(stage.process, early);
        }
    }
}

// False if it still runs.
bool Job::reap(Stage& stage, int options) const {
    if (stage.process != 0) {
        int how = 0;
        const pid_t found = waitpid(stage.process, &how, options);
        if (found == 0 || (found < 0 && errno == EINTR)) {
            return false;
        }
        stage.process = 0;
        stage.lost_something |= found < 0;
        stage.status = WIFSIGNALED(how) ? interruption::status_of(WTERMSIG(how)) : WEXITSTATUS(how);
        if (WIFSIGNALED(how) && place_ == Place::foreground && is_news(WTERMSIG(how))) {
            complain("shell: " + quoted_if_needed(stage.name) + ": " + strsignal(WTERMSIG(how)) +
                     "\n");
        }
    }
    Invocation shell({"shell"});
    stage.files.close(shell);
    stage.lost_something |= shell.finish() != 0;
    return true;
}

bool Job::wait() {
    for (Stage& stage : stages_) {
        while (!reap(stage, place_ == Place::background && interruption::is_due() ? WNOHANG : 0)) {
            const int cause = interruption::cause;
            if (place_ == Place::background && interruption::is_due()) {
                return false;
            }
            // A SIGINT comes from the keyboard, and so has gone to them already.
            if (place_ == Place::foreground && cause != 0 && cause != SIGINT) {
                static_cast<void>(signal(cause));
            }
        }
    }
    if (place_ == Place::foreground) {
        interruption::foreground = 0;
    }
    return true;
}

bool Job::has_ended() {
    return std::ranges::count_if(stages_, [&](Stage& stage) { return !reap(stage, WNOHANG); }) == 0;
}

int Job::status() const {
    for (const Stage& stage : std::views::reverse(stages_)) {
        const bool is_excused = stage.status == interruption::status_of(SIGPIPE) ||
                                (stage.may_answer && stage.status == 1);
        if (stage.status != 0 && (&stage == &stages_.back() || !is_excused)) {
            return stage.status;
        }
        if (stage.lost_something) {
            return 1;
        }
    }
    return 0;
}

OrErrno<void> Job::signal(int number) const {
    if (group_ != 0) {
        return checked(kill(-group_, number));
    }
    for (const Stage& stage : stages_) {
        if (stage.process != 0) {
            kill(stage.process, number);
        }
    }
    return {};
}

} // namespace shell
