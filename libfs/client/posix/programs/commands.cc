// system and popen, which have the shell run a command.
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <task/guard.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string_view>

#include "libfs/client/posix/errors.h"
#include "libfs/client/posix/programs/options.h"

namespace posix {
namespace {

// Never destroyed, since exit handlers may still call pclose.
std::map<FILE*, pid_t>& piped_commands() {
    static auto& all = *new std::map<FILE*, pid_t>;
    return all;
}

Result<pid_t> start_shell(const char* command, posix_spawn_file_actions_t actions,
                          SpawnAttributes attributes) {
    std::array<const char*, 4> words{"sh", "-c", command, nullptr};
    pid_t process = 0;
    SpawnAttributes* const given = &attributes;
    const int error = posix_spawn(&process, "/bin/sh", actions != nullptr ? &actions : nullptr,
                                  &given, const_cast<char**>(words.data()), environ);
    return error == 0 ? Result<pid_t>(process) : fail(error);
}

Result<int> await_shell(pid_t process) {
    int status = 0;
    while (waitpid(process, &status, 0) < 0) {
        if (errno != EINTR) {
            return fail(errno);
        }
    }
    return status;
}

// Meanwhile Ctrl-C is the command's alone, and no handler of SIGCHLD can take its status away.
Result<int> run_command(const char* command) {
    using Action = struct sigaction;
    constexpr std::array keyed{SIGINT, SIGQUIT};
    static std::array<Action, keyed.size()> before;
    static int running = 0; // in all threads

    SpawnAttributes attributes{.flags = POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK};
    Action ignore{};
    ignore.sa_handler = SIG_IGN;
    ++running;
    for (std::size_t index = 0; index < keyed.size(); ++index) {
        if (running == 1) {
            sigaction(keyed[index], &ignore, &before[index]);
        }
        if (before[index].sa_handler != SIG_IGN) {
            sigaddset(&attributes.defaults, keyed[index]);
        }
    }
    sigset_t child_ended{};
    sigaddset(&child_ended, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_ended, &attributes.mask);

    const Result<pid_t> shell = start_shell(command, nullptr, attributes);
    const Result<int> status = shell ? await_shell(*shell) : shell;

    sigprocmask(SIG_SETMASK, &attributes.mask, nullptr);
    --running;
    for (std::size_t index = 0; index < keyed.size() && running == 0; ++index) {
        sigaction(keyed[index], &before[index], nullptr);
    }
    return status;
}

// Gives the shell `end` as its descriptor `target`, and none of the other commands' pipes.
Result<pid_t> start_piped(const char* command, int end, int target) {
    __posix_spawn_file_actions list;
    for (const auto& [stream, process] : piped_commands()) {
        list.actions.push_back({FileAction::Verb::close, fileno_unlocked(stream)});
    }
    list.actions.push_back({FileAction::Verb::copy, target, end});
    return start_shell(command, &list, {});
}

} // namespace
} // namespace posix

using namespace posix;

extern "C" {

int system(const char* command) {
    const task::Guard guard;
    if (command == nullptr) { // is there a shell?
        return run_command("").value_or(1) == 0 ? 1 : 0;
    }
    return to_c(run_command(command));
}

// stdio's locks are taken before the library's, so no stream is made or closed under a Guard.
FILE* popen(const char* command, const char* type) {
    const std::string_view mode = type;
    const bool reads = mode.starts_with('r');
    std::array<int, 2> ends{};
    if (mode != "r" && mode != "w" && mode != "re" && mode != "we") {
        set_errno(EINVAL);
        return nullptr;
    }
    if (pipe2(ends.data(), O_CLOEXEC) != 0) {
        return nullptr;
    }
    const auto [own, other] = reads ? ends : std::array{ends[1], ends[0]};
    FILE* stream = fdopen(own, reads ? "r" : "w");
    Result<pid_t> process = fail(errno);
    if (stream != nullptr) {
        const task::Guard guard;
        process = start_piped(command, other, reads ? STDOUT_FILENO : STDIN_FILENO);
        if (process) {
            piped_commands()[stream] = *process;
            fcntl(own, F_SETFD, mode.ends_with('e') ? FD_CLOEXEC : 0);
        }
    }
    close(other);
    if (!process) {
        static_cast<void>(stream != nullptr ? std::fclose(stream) : close(own));
        set_errno(process.error());
        return nullptr;
    }
    return stream;
}

int pclose(FILE* stream) {
    const auto command = [stream] {
        const task::Guard guard;
        fcntl(fileno_unlocked(stream), F_SETFD, FD_CLOEXEC); // for those that start meanwhile
        return piped_commands().extract(stream);
    }();
    if (command.empty()) {
        return set_errno(ECHILD);
    }
    const Result<void> flushed = std::fclose(stream) == 0 ? Result<void>() : fail(errno);
    const Result<int> status = await_shell(command.mapped());
    return status == 0 && !flushed ? to_c(flushed) : to_c(status); // 0 says that nothing was lost
}
}
