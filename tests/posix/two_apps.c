// Two apps on one volume. The swapper sees all of it; the reader is behind rules that deny /secret.
#define _GNU_SOURCE
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>

#include "show.h"

static void nap(void) {
    nanosleep(&(struct timespec){0, 50000}, NULL);
}

// /open/way is by turns a directory, a link to /secret, and a link to another directory.
static void swapper(void) {
    mkdir("/secret", 0777);
    mkdir("/open", 0777);
    mkdir("/open/way", 0777);
    mkdir("/open/other", 0777);
    put("/secret/file", "S");
    put("/open/way/file", "w");
    put("/open/other/file", "o");
    symlink("../secret", "/open/0");
    symlink("/open/other", "/open/1");
    const int lock = open("/lock", O_RDWR | O_CREAT, 0666);
    flock(lock, LOCK_EX);
    lockf(lock, F_LOCK, 0);
    put("/ready", "");
    for (unsigned turn = 0; access("/done", F_OK) != 0; ++turn) {
        renameat2(AT_FDCWD, "/open/way", AT_FDCWD, turn % 2 ? "/open/0" : "/open/1",
                  RENAME_EXCHANGE);
        nap();
    }
    dump("/secret/file");
    fflush(stdout);
}

static void reader(void) {
    while (access("/ready", F_OK) != 0) {
        nap();
    }
    int leaks = 0;
    int strange = 0;
    for (int changes = 0, last = 0; changes < 60;) {
        char byte = '-';
        const int file = open("/open/way/file", O_RDWR);
        if (file >= 0) {
            read(file, &byte, 1);
            pwrite(file, "w", byte == 'S', 0);
            close(file);
        }
        leaks += byte == 'S';
        strange += file < 0 && errno != EACCES;
        changes += byte != last;
        last = (unsigned char)byte;
    }
    printf("%d leaks, %d strange errors\n", leaks, strange);
    const int lock = open("/lock", O_RDWR);
    SHOW(flock(lock, LOCK_SH | LOCK_NB));
    SHOW(lockf(lock, F_TLOCK, 0));
    fflush(stdout);
    put("/done", "");
    SHOW(lockf(lock, F_LOCK, 0)); // until the swapper has ended
    SHOW(flock(lock, LOCK_EX));
}

int main(int argc, char** argv) {
    argc > 1 && strcmp(argv[1], "swapper") == 0 ? swapper() : reader();
    return 0;
}
