#include "host/proxy/background.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>

namespace proxy {

Background::Background(const std::function<void()>& on_failure) {
    int ends[2];
    must(pipe2(ends, O_CLOEXEC), "pipe");
    const Descriptor child(ends[0]);
    parent_ = Descriptor(ends[1]);
    if (must(fork(), "fork") == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        return;
    }
    parent_.close();
    char word = 0;
    if (read(child.get(), &word, 1) == 1) {
        _exit(0);
    }
    int status = 0;
    wait(&status);
    on_failure();
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 3);
}

void Background::detach() {
    prctl(PR_SET_PDEATHSIG, 0);
    setsid();
    const Descriptor nothing(must(open("/dev/null", O_RDWR | O_CLOEXEC), "/dev/null"));
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        dup2(nothing.get(), stream);
    }
    must(write(parent_.get(), "", 1), "the waiting process");
    parent_.close();
}

} // namespace proxy
