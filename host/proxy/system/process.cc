#include "host/proxy/system/process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdio>
#include <filesystem>

namespace proxy {
namespace {

// Gives the end to write to.
Descriptor open_pipe(Descriptor& reader) {
    int ends[2];
    must(pipe2(ends, O_CLOEXEC), "pipe");
    reader = Descriptor(ends[0]);
    must(fcntl(ends[0], F_SETFL, O_NONBLOCK), "fcntl");
    return Descriptor(ends[1]);
}

sigset_t set_of(const std::vector<int>& signals) {
    sigset_t set;
    sigemptyset(&set);
    for (const int number : signals) {
        sigaddset(&set, number);
    }
    return set;
}

} // namespace

Process::Process(const std::vector<std::string>& command) {
    const Descriptor input(must(open("/dev/null", O_RDONLY | O_CLOEXEC), "/dev/null"));
    const Descriptor its_output = open_pipe(output);
    const Descriptor its_errors = open_pipe(errors);
    std::vector<char*> arguments;
    for (const std::string& word : command) {
        arguments.push_back(const_cast<char*>(word.c_str()));
    }
    arguments.push_back(nullptr);

    const sigset_t ending = set_of({SIGHUP, SIGINT, SIGTERM});
    const pid_t parent = getpid();
    id_ = must(fork(), "fork");
    if (id_ != 0) {
        return;
    }
    sigprocmask(SIG_SETMASK, &ending, nullptr);
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(input.get(), STDIN_FILENO);
    dup2(its_output.get(), STDOUT_FILENO);
    dup2(its_errors.get(), STDERR_FILENO);
    if (getppid() == parent) {
        execvp(arguments[0], arguments.data());
        std::perror(arguments[0]);
    }
    _exit(127);
}

bool Process::pause() const {
    siginfo_t event{};
    return id_ != 0 && ::kill(id_, SIGSTOP) == 0 &&
           waitid(P_PID, id_, &event, WSTOPPED | WEXITED | WNOWAIT) == 0 &&
           event.si_code == CLD_STOPPED;
}

void Process::resume() const {
    ::kill(id_, SIGCONT);
}

void Process::kill() {
    if (const pid_t id = std::exchange(id_, 0); id != 0) {
        ::kill(id, SIGKILL);
        waitpid(id, nullptr, 0);
    }
}

std::vector<Descriptor> take_inheritable() {
    std::vector<Descriptor> found;
    for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
        const int number = std::stoi(entry.path().filename());
        if (number > STDERR_FILENO && fcntl(number, F_GETFD) == 0) {
            found.emplace_back(number);
        }
    }
    return found;
}

Descriptor receive_signals(const std::vector<int>& numbers) {
    const sigset_t set = set_of(numbers);
    sigprocmask(SIG_BLOCK, &set, nullptr);
    return Descriptor(must(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK), "signalfd"));
}

std::string read_available(Descriptor& source) {
    char buffer[4096];
    const ssize_t count = read(source.get(), buffer, sizeof buffer);
    if (count == 0 || (count < 0 && errno != EAGAIN)) {
        source.close();
    }
    return count > 0 ? std::string(buffer, count) : std::string();
}

} // namespace proxy
