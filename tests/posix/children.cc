// What Linux has no match for: a child as another app, children across a server's restart, and the
// console. With an argument it plays that part. test_programs.py has what it must print.
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <task/memory.h>
#include <task/stack.h>
#include <task/task.h>

#include <array>
#include <string_view>

#include "libfs/client/posix/streams/sharing.h"
#include "tests/posix/show.h"

namespace {

struct Pipe {
    Pipe() { pipe2(ends.data(), O_CLOEXEC); }
    std::array<int, 2> ends{};
};

// Gives -1 with errno set if it fails.
pid_t start(const char* part, const char* app = nullptr, int input = 0, int output = 1,
            int errors = 2) {
    posix_spawnattr_t attributes{};
    posix_spawn_file_actions_t actions{};
    posix_spawnattr_init(&attributes);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, 0);
    posix_spawn_file_actions_adddup2(&actions, output, 1);
    posix_spawn_file_actions_adddup2(&actions, errors, 2);
    if (app != nullptr) {
        posix_spawnattr_setapp_np(&attributes, app);
    }
    std::array<const char*, 3> words{"child", part, nullptr};
    pid_t child = 0;
    errno = posix_spawn(&child, "/proc/self/exe", &actions, &attributes,
                        const_cast<char**>(words.data()), environ);
    return errno == 0 ? child : -1;
}

void finish(pid_t child) {
    int status = -1;
    if (waitpid(child, &status, 0) != child || status != 0) {
        printf("status %#x\n", status);
    }
}

bool kill_server(std::string_view name) {
    const auto server = task::find(name);
    return server && task::kill({server->raw});
}

void show_reach() {
    std::array<char, 9> folder{};
    printf("in %s:", getcwd(folder.data(), folder.size()));
    for (const char* path : {"/open", "/closed", "/../outside", "/home/open"}) {
        printf(" %s", try_open(path, O_RDONLY) == 0 ? "read" : strerror(errno));
        printf("%s,", try_open(path, O_WRONLY) == 0 ? " and written" : "");
    }
    const bool is_operator = task::kill(task::self()).error() != protocol::Error::access_denied;
    printf(" operator %d, descriptor 9 %d\n", int(is_operator), fcntl(9, F_GETFD));
}

// Tells the parent that it has come this far, and waits to be told to go on.
void meet() {
    char byte = 0;
    write(2, &byte, 1);
    read(0, &byte, 1);
}

void play(std::string_view part) {
    if (part == "reach") {
        show_reach();
    } else if (part == "stranger") {
        show_reach();
        SHOW(start("reach", "shell"));
        finish(start("reach"));
        meet();
        show_reach();
    } else if (part == "hoard") {
        while (task::allocate(1 << 20)) {
        }
        meet();
    } else if (part == "writer") {
        write(1, "before ", 7);
        fsync(1);
        meet();
        write(1, "after ", 6);
    } else if (part == "cut") { // as if killed when 3 of 100 bytes had been written
        posix::OpenFile& file = *posix::find_file(1);
        static_cast<void>(posix::take_position(file, 100));
        pwrite(1, "cut", 3, static_cast<off_t>(file.position));
    }
}

// Does something while a child stands at its meet().
template <typename Action>
void meanwhile(const char* part, const char* app, int output, Action action) {
    const Pipe down;
    const Pipe up;
    char byte = 0;
    const pid_t child = start(part, app, down.ends[0], output, up.ends[1]);
    close(up.ends[1]);
    read(up.ends[0], &byte, 1);
    action();
    close(down.ends[1]);
    finish(child);
}

void read_console() {
    std::array<char, 9> text{};
    pollfd input{0, POLLIN, 0};
    for (ssize_t count = 1; count > 0 && poll(&input, 1, -1) == 1;) {
        count = read(0, text.data(), text.size());
        printf("%.*s", int(count), text.data());
    }
    puts("ended");
}

} // namespace

int main(int argc, char** argv) {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    const std::string_view part = argv[argc - 1];
    const bool restarts = part == "restarts";
    if (argc > 1 && !restarts) {
        play(part);
        return 0;
    }
    dup2(open("/outside", O_RDONLY), 9);
    chdir("/home");
    finish(start("reach"));
    SHOW(start("reach", "nobody"));
    SHOW(start("reach", "guard"));
    meanwhile("stranger", "guest", 1, [&] {
        for (const char* server : {"guard", "fat"}) {
            static_cast<void>(restarts && kill_server(server));
        }
    });

    // Had it counted as this app, there would be no room left.
    meanwhile("hoard", "guest", 1, [] { SHOW(task::memory_usage()->room > (4 << 20)); });

    const int log = open("/log", O_WRONLY | O_CREAT, 0666);
    meanwhile("writer", nullptr, log,
              [&] { static_cast<void>(restarts && fsync(log) == 0 && kill_server("fat")); });
    finish(start("cut", nullptr, 0, log));
    write(log, " parent", 7);
    SHOW(close(log));
    dump("/log");
    read_console();
    return 0;
}
