// Pipes, poll, posix_spawn, waitpid and kill. It must print the same on Linux and in the guest.
// With an argument it is a child of itself, and plays that part.
#define _GNU_SOURCE
#include <dirent.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>

#include "show.h"

enum { atom = 4096, records = 40, lines = 200, bulk = 300000 };

static char buffer[bulk];
static posix_spawn_file_actions_t actions;
static posix_spawnattr_t attributes;
static volatile sig_atomic_t caught;

static void note(int signal) {
    caught = signal;
}

static void handle(int signal, void (*handler)(int)) {
    const struct sigaction action = {.sa_handler = handler};
    sigaction(signal, &action, NULL);
}

static void say(int descriptor, const char* text) {
    if (write(descriptor, text, strlen(text)) != (ssize_t)strlen(text)) {
        exit(99);
    }
}

static void show_read(int descriptor, size_t size) {
    const ssize_t count = show("read", read(descriptor, buffer, size));
    printf("  [%.*s]\n", count > 0 ? (int)count : 0, buffer);
}

// Uses up the actions and attributes that have been set.
static pid_t start_at(const char* path, char* part, char* detail) {
    pid_t child = -1;
    char* const words[] = {"child", part, detail, NULL};
    const int error =
        posix_spawnp(&child, path, &actions, &attributes, words, (char*[]){"A=é", NULL});
    if (error != 0) {
        printf("%s: %s\n", path, strerror(error));
    }
    posix_spawn_file_actions_destroy(&actions);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_setflags(&attributes, 0);
    return error != 0 ? -1 : child;
}

static pid_t start(char* part, char* detail) {
    return start_at("/proc/self/exe", part, detail);
}

static pid_t start_with(int descriptor, int as, char* part, char* detail) {
    posix_spawn_file_actions_adddup2(&actions, descriptor, as);
    return start(part, detail);
}

static void show_status(int status) {
    static const struct {
        int number;
        const char* name;
    } names[] = {{SIGPIPE, "PIPE"}, {SIGTERM, "TERM"}, {SIGKILL, "KILL"}, {SIGSEGV, "SEGV"},
                 {SIGABRT, "ABRT"}, {SIGUSR1, "USR1"}, {SIGILL, "ILL"}};
    const char* name = "?";
    for (size_t index = 0; index < sizeof names / sizeof *names; ++index) {
        name = names[index].number == WTERMSIG(status) ? names[index].name : name;
    }
    WIFSIGNALED(status) ? printf("killed by %s\n", name)
                        : printf("exited %d\n", WEXITSTATUS(status));
}

static void finish(pid_t child) {
    int status = 0;
    if (waitpid(child, &status, 0) <= 0) {
        show("waitpid", -1);
    }
    show_status(status);
}

// Returns once the child has written its first byte.
static pid_t start_ready(char* part) {
    int ends[2];
    pipe2(ends, O_CLOEXEC);
    const pid_t child = start_with(ends[1], 9, part, NULL);
    close(ends[1]);
    read(ends[0], buffer, 1);
    close(ends[0]);
    return child;
}

static void describe_inheritance(const char* parent) {
    sigset_t blocked;
    struct sigaction action;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    sigaction(SIGUSR2, NULL, &action);
    printf("A=%s umask %o, parent %d, marker %d, blocked %d, ignored %d\n", getenv("A"), umask(0),
           getppid() == atoi(parent), access("marker", F_OK), sigismember(&blocked, SIGUSR1),
           action.sa_handler == SIG_IGN);
    for (int descriptor = 20; descriptor < 26; ++descriptor) {
        const int flags = fcntl(descriptor, F_GETFL);
        printf("  %d: %s, append %d, at %ld\n", descriptor,
               flags < 0                         ? "closed"
               : (flags & O_ACCMODE) == O_RDONLY ? "reads"
                                                 : "writes",
               flags >= 0 && (flags & O_APPEND) != 0, (long)lseek(descriptor, 0, SEEK_CUR));
    }
    SHOW(close(openat(25, "made", O_WRONLY | O_CREAT, 0666)));
}

static int play(const char* part, char* detail) {
#define PART(name) if (strcmp(part, name) == 0)
    PART("exit") return atoi(detail);
    PART("say") say(1, detail);
    PART("take") show_read(0, (size_t)atoi(detail));
    PART("inherit") describe_inheritance(detail);
    PART("append") fcntl(1, F_SETFL, O_APPEND);
    PART("unblock") fcntl(0, F_SETFL, O_NONBLOCK);
    PART("crash") * (volatile char*)detail = 0;
    PART("abort") abort();
    PART("raise") raise(SIGTERM);
    PART("again") finish(start("take", detail));
    PART("lines") for (int line = 0; line < lines; ++line) say(1, detail);
    PART("pieces") {
        const int log = open("pieces", O_WRONLY | O_APPEND);
        const struct iovec pieces[] = {{detail, 1}, {detail, 1}};
        for (int left = 3000; left > 0; --left) {
            writev(log, pieces, 2);
        }
    }
    PART("records") {
        memset(buffer, *detail, atom);
        const struct iovec halves[] = {{buffer, 100}, {buffer, atom - 100}};
        for (int record = 0; record < records; record += 2) {
            write(1, buffer, atom);
            writev(1, halves, 2);
        }
    }
    PART("flood") for (;;) say(1, "yes\n");
    PART("late") usleep(20000), say(1, "late");
    PART("stubborn") handle(SIGTERM, SIG_IGN), part = "spin";
    PART("catch") handle(SIGUSR1, note), part = "spin";
    // It and its child both say that they are ready, and the second may find nobody listening.
    PART("leader") handle(SIGPIPE, SIG_IGN), start("spin", NULL), part = "stuck";
    PART("spin") {
        write(9, "", 1);
        while (!caught) {
        }
        return 7;
    }
    PART("stuck") {
        int ends[2];
        pipe(ends);
        write(9, "", 1);
        read(ends[0], buffer, 1);
    }
    return 0;
}

static void show_poll(int descriptor, int milliseconds) {
    struct pollfd entries[] = {{-1, POLLIN, 0}, {descriptor, POLLIN | POLLOUT, 0}};
    const int ready = poll(entries, 2, milliseconds);
    printf("poll = %d: %#x %#x\n", ready, entries[0].revents, entries[1].revents);
}

static void one_pipe(void) {
    int ends[2];
    int unread = 0;
    struct stat status;
    struct stat other;
    SHOW(pipe2(ends, O_TRUNC));
    SHOW(pipe2(ends, O_NONBLOCK | O_CLOEXEC));
    SHOW(fcntl(ends[1], F_GETFD) == FD_CLOEXEC && (fcntl(ends[0], F_GETFL) & O_NONBLOCK));
    fstat(ends[0], &status);
    fstat(ends[1], &other);
    SHOW(S_ISFIFO(status.st_mode) && status.st_ino == other.st_ino && status.st_size == 0);
    SHOW(lseek(ends[0], 0, SEEK_CUR));
    SHOW(pread(ends[0], buffer, 1, 0));
    SHOW(pwrite(ends[1], buffer, 1, 0));
    SHOW(write(ends[0], "x", 1));
    SHOW(read(ends[1], buffer, 1));
    SHOW(fsync(ends[1]));
    SHOW(isatty(ends[0]));
    SHOW(read(ends[0], buffer, 0));
    show_read(ends[0], 1);
    show_poll(ends[0], 0);
    show_poll(ends[1], -1);
    say(ends[1], "one two");
    SHOW(ioctl(ends[0], FIONREAD, &unread) + unread);
    show_poll(ends[0], -1);
    show_read(ends[0], 4);
    SHOW(readv(ends[0], (struct iovec[]){{buffer, 3}, {buffer, 9}}, 2));

    SHOW(write(ends[1], buffer, bulk));
    SHOW(write(ends[1], buffer, 1));
    show_poll(ends[1], 0);
    SHOW(read(ends[0], buffer, atom - 1));
    SHOW(write(ends[1], buffer, atom));
    SHOW(read(ends[0], buffer, 1));
    show_poll(ends[1], 0);
    SHOW(write(ends[1], buffer, atom));
    SHOW(read(ends[0], buffer, bulk));

    SHOW(dup3(ends[1], ends[1], 0));
    SHOW(dup3(ends[1], 30, O_CLOEXEC) + fcntl(30, F_GETFD));
    close(ends[1]);
    say(30, "last");
    show_poll(ends[0], 0);
    close(30);
    show_poll(ends[0], 0);
    show_read(ends[0], 9);
    show_read(ends[0], 9);
    close(ends[0]);
    show_poll(ends[0], -1);

    pipe(ends);
    close(ends[0]);
    show_poll(ends[1], 0);
    handle(SIGPIPE, note);
    SHOW(write(ends[1], "x", 1));
    SHOW(caught == SIGPIPE);
    handle(SIGPIPE, SIG_DFL);
    close(ends[1]);
}

static void* write_bulk(void* end) {
    static char bytes[bulk];
    for (int index = 0; index < bulk; ++index) {
        bytes[index] = (char)(index % 251);
    }
    const long count = write(*(int*)end, bytes, bulk);
    close(*(int*)end);
    return (void*)count;
}

static void between_threads(void) {
    int ends[2];
    pthread_t writer;
    void* written = NULL;
    long total = 0;
    long wrong = 0;
    pipe(ends);
    pthread_create(&writer, NULL, write_bulk, &ends[1]);
    for (ssize_t count = 0; (count = read(ends[0], buffer, 7001)) > 0;) {
        for (ssize_t index = 0; index < count; ++index) {
            wrong += buffer[index] != (char)(total++ % 251);
        }
    }
    pthread_join(writer, &written);
    printf("%ld written, %ld read, %ld wrong\n", (long)written, total, wrong);
    close(ends[0]);
}

static void between_programs(void) {
    int ends[2];
    long torn = 0;
    long total = 0;
    pipe2(ends, O_CLOEXEC);
    start_with(ends[1], 1, "records", "a");
    start_with(ends[1], 1, "records", "b");
    close(ends[1]);
    char first = 0;
    for (ssize_t count = 0; (count = read(ends[0], buffer, 1000)) > 0;) {
        for (ssize_t index = 0; index < count; ++index) {
            first = total++ % atom == 0 ? buffer[index] : first;
            torn += buffer[index] != first;
        }
    }
    printf("%ld bytes of records, %ld torn\n", total, torn);
    finish(-1);
    finish(-1);
    SHOW(wait(NULL));
    finish(start_with(ends[0], 0, "unblock", NULL));
    SHOW((fcntl(ends[0], F_GETFL) & O_NONBLOCK) != 0);
    close(ends[0]);

    pipe2(ends, O_CLOEXEC);
    pid_t child = start_with(ends[1], 1, "flood", NULL);
    show_read(ends[0], 3);
    close(ends[0]);
    finish(child);
    close(ends[1]);

    pipe2(ends, O_CLOEXEC);
    child = start_with(ends[1], 1, "stuck", NULL);
    close(ends[1]);
    kill(child, SIGKILL);
    show_read(ends[0], 1);
    finish(child);
    close(ends[0]);
}

static long milliseconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void waiting(void) {
    int ends[2];
    fd_set set;
    pipe2(ends, O_CLOEXEC);
    const long before = milliseconds(CLOCK_MONOTONIC);
    const long busy = milliseconds(CLOCK_PROCESS_CPUTIME_ID);
    show_poll(ends[0], 100);
    SHOW(milliseconds(CLOCK_MONOTONIC) - before >= 100);
    SHOW(milliseconds(CLOCK_PROCESS_CPUTIME_ID) - busy <
         (milliseconds(CLOCK_MONOTONIC) - before) / 2);
    FD_ZERO(&set);
    FD_SET(ends[0], &set);
    SHOW(select(ends[0] + 1, &set, NULL, NULL, &(struct timeval){0, 1000}) +
         FD_ISSET(ends[0], &set));
    const pid_t child = start_with(ends[1], 1, "late", NULL);
    FD_SET(ends[0], &set);
    SHOW(select(ends[0] + 1, &set, NULL, NULL, NULL) + !!FD_ISSET(ends[0], &set));
    show_read(ends[0], 9);
    finish(child);

    sigset_t none;
    sigset_t one;
    sigemptyset(&none);
    sigemptyset(&one);
    sigaddset(&one, SIGCHLD);
    handle(SIGCHLD, note);
    sigprocmask(SIG_BLOCK, &one, NULL);
    start("exit", "0");
    SHOW(ppoll(&(struct pollfd){ends[0], POLLIN, 0}, 1, NULL, &none));
    SHOW(caught == SIGCHLD);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    finish(-1);
    caught = 0;
    finish(start("exit", "1"));
    SHOW(caught == SIGCHLD);
    handle(SIGCHLD, SIG_IGN);
    start("exit", "2");
    SHOW(wait(NULL));
    handle(SIGCHLD, SIG_DFL);
    close(ends[0]);
    close(ends[1]);
    SHOW(select(ends[0] + 1, &set, NULL, NULL, NULL));
}

static void feed(int signal) {
    (void)signal;
    write(31, "fed", 3);
}

static void* read_for_ever(void* end) {
    return (void*)read(*(int*)end, buffer, 1);
}

static void cut_short(void) {
    int ends[2];
    pthread_t reader;
    void* result = NULL;
    const pid_t child = start_ready("stuck");
    pipe(ends);
    pthread_create(&reader, NULL, read_for_ever, &ends[0]);
    usleep(5000);
    pthread_cancel(reader);
    pthread_join(reader, &result);
    SHOW(result == PTHREAD_CANCELED);

    handle(SIGALRM, note);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 20000}, {0, 20000}}, NULL);
    const long count = read(ends[0], buffer, 1);
    const int read_error = errno;
    const long ended = waitpid(child, NULL, 0);
    const int wait_error = errno;
    const long part = write(ends[1], buffer, bulk);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    printf("%ld, %s; %ld, %s; %ld\n", count, strerror(read_error), ended, strerror(wait_error),
           part);
    SHOW(read(ends[0], buffer, bulk));

    dup2(ends[1], 31);
    signal(SIGALRM, feed); // with SA_RESTART
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 5000}}, NULL);
    show_read(ends[0], 9);
    kill(child, SIGKILL);
    finish(child);
}

static void shared_positions(void) {
    int file = open("log", O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    show_poll(file, -1);
    say(file, "0123456789");
    lseek(file, 1, SEEK_SET);
    finish(start_with(file, 1, "say", "ab"));
    finish(start_with(file, 1, "say", "cd"));
    say(file, "ef");
    finish(start_with(file, 0, "take", "1"));
    finish(start_with(file, 0, "again", "1"));
    SHOW(lseek(file, 0, SEEK_CUR));
    finish(start_with(file, 1, "append", NULL));
    say(file, "end");
    dump("log");
    close(file);

    // The parent closes it while they write, and nobody overwrites another.
    struct stat status;
    file = open("log", O_WRONLY | O_TRUNC | O_CLOEXEC);
    start_with(file, 1, "lines", "first\n");
    start_with(file, 1, "lines", "other\n");
    say(file, "third\n");
    close(file);
    finish(-1);
    finish(-1);
    SHOW(stat("log", &status) + status.st_size);
    unlink("log");
}

static void appends_stay_whole(void) {
    put("pieces", "");
    const pid_t one = start("pieces", "a");
    finish(start("pieces", "b"));
    finish(one);
    const int log = open("pieces", O_RDONLY);
    int torn = 0;
    for (long at = SHOW(read(log, buffer, bulk)); at >= 2; at -= 2) {
        torn += buffer[at - 1] != buffer[at - 2];
    }
    SHOW(torn);
    close(log);
}

static void inheritance(void) {
    char parent[16];
    sigset_t set;
    snprintf(parent, sizeof parent, "%d", getpid());
    mkdir("inner", 0777);
    put("inner/marker", "marker");
    const int file = open("inner/marker", O_RDONLY | O_CLOEXEC);
    const int folder = open("inner", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    lseek(file, 2, SEEK_SET);
    dup2(file, 20);
    dup3(file, 21, O_CLOEXEC);
    dup3(file, 22, O_CLOEXEC);
    dup2(file, 23);
    dup2(folder, 25);
    posix_spawn_file_actions_adddup2(&actions, 22, 22);
    posix_spawn_file_actions_addclose(&actions, 23);
    posix_spawn_file_actions_addchdir_np(&actions, "inner");
    posix_spawn_file_actions_addopen(&actions, 24, "new", O_WRONLY | O_CREAT | O_APPEND, 0666);
    umask(027);
    handle(SIGUSR2, SIG_IGN);
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigprocmask(SIG_BLOCK, &set, NULL);
    finish(start("inherit", parent));
    SHOW(access("inner/new", F_OK) + access("inner/made", F_OK));
    sigprocmask(SIG_UNBLOCK, &set, NULL);

    sigemptyset(&set);
    sigaddset(&set, SIGUSR2);
    posix_spawnattr_setsigdefault(&attributes, &set);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
    posix_spawn_file_actions_addfchdir_np(&actions, folder);
    finish(start("inherit", parent));

    SHOW(fcntl(dirfd(opendir("inner")), F_GETFD));
    start_at("./absent", "", NULL);
    start_at("absent", "", NULL);
    start_at("./inner", "", NULL);
    posix_spawn_file_actions_addopen(&actions, 0, "absent", O_RDONLY, 0);
    start("exit", "0");
    start_with(40, 0, "exit", "0");
    memset(buffer, 'x', bulk - 1);
    buffer[bulk - 1] = '\0';
    start("exit", buffer);
    SHOW(waitpid(-1, NULL, WNOHANG));
}

static void endings(void) {
    finish(start("exit", "263"));
    finish(start("crash", NULL));
    finish(start("abort", NULL));
    finish(start("raise", NULL));

    pid_t child = start_ready("spin");
    SHOW(waitpid(child, NULL, WNOHANG));
    SHOW(kill(child, 0) + kill(child, SIGCHLD));
    SHOW(kill(child, 1000));
    kill(child, SIGTERM);
    finish(child);
    SHOW(kill(child, 0));
    SHOW(waitpid(child, NULL, 0));

    child = start_ready("stubborn");
    kill(child, SIGTERM);
    kill(child, SIGKILL);
    finish(child);

    child = start_ready("catch");
    kill(child, SIGUSR1);
    finish(child);

    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    child = start_ready("leader");
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    posix_spawnattr_setpgroup(&attributes, child);
    start_ready("stuck");
    const pid_t outsider = start_ready("stuck");
    kill(-child, SIGTERM);
    finish(-child);
    finish(-child);
    SHOW(waitpid(-child, NULL, WNOHANG));
    kill(outsider, SIGUSR1);
    finish(0);
}

static void through_the_shell(void) {
    SHOW(system(NULL) != 0);
    show_status(system("echo from the shell; exit 3"));
    FILE* stream = popen("cat > piped", "w");
    FILE* other = popen("echo one; echo two", "r");
    fputs("through a pipe\n", stream);
    show_status(pclose(stream));
    dump("piped");
    while (fgets(buffer, 99, other) != NULL) {
        printf("got %s", buffer);
    }
    show_status(pclose(other));
    SHOW(popen("true", "rw") == NULL ? -1 : 0);

    close(open("script", O_WRONLY | O_CREAT, 0777));
    put("script", "#! /bin/sh\necho from a script\n");
    finish(start_at("./script", "with", "words"));
}

int main(int argc, char** argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    if (argc > 1) {
        return play(argv[1], argv[2]);
    }
    one_pipe();
    between_threads();
    between_programs();
    waiting();
    cut_short();
    shared_positions();
    appends_stay_whole();
    inheritance();
    endings();
    through_the_shell();
    return 0;
}
