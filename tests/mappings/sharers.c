// Two apps, "first" and "second", map one file. They take turns by a word in the mapping itself.
// With "rival" the second stands beneath the first's layer, and must be refused. "full" runs alone.
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { page = 4096, size = 3 * page + 100, rounds = 200, more_than_is_held = 1100 };

typedef struct {
    volatile int step;
    int count;
    int deadlocks;
    volatile pid_t second;
} Head;

static int file;
static char* bytes;
static Head* head;

static void nap(void) {
    nanosleep(&(struct timespec){0, 50000}, NULL);
}

static void await_name(const char* path) {
    while (access(path, F_OK) != 0) {
        nap();
    }
}

// Returns once both have come as far.
static void meet(void) {
    static int steps;
    steps += 2;
    __atomic_add_fetch(&head->step, 1, __ATOMIC_SEQ_CST);
    while (head->step < steps) {
        nap();
    }
}

static char* map(int descriptor, size_t length) {
    return mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
}

static char byte_at(int descriptor, off_t offset) {
    char byte = '?';
    assert(pread(descriptor, &byte, 1, offset) == 1);
    return byte;
}

static void count_together(void) {
    int* in_last_page = (int*)&bytes[3 * page];
    for (int round = 0; round < rounds; ++round) {
        __atomic_add_fetch(&head->count, 1, __ATOMIC_SEQ_CST);
        __atomic_add_fetch(in_last_page, 1, __ATOMIC_SEQ_CST);
        if (round % 20 == 0) {
            nap();
        }
    }
    meet();
    assert(head->count == 2 * rounds && *in_last_page == 2 * rounds);
}

// The reads come often enough to be made by a mapped route, where there is one.
static void mix_stores_and_calls(bool first) {
    for (char value = 1; value < 24; ++value) {
        if (first) {
            bytes[page] = bytes[size - 1] = value;
        } else {
            assert(pwrite(file, &value, 1, 2 * page) == 1 &&
                   pwrite(file, &value, 1, size - 2) == 1);
        }
        meet();
        assert(byte_at(file, page) == value && byte_at(file, size - 1) == value);
        assert(bytes[2 * page] == value && bytes[size - 2] == value);
        meet();
    }
}

static void grow_under_the_mapping(bool first) {
    if (first) {
        bytes[size + 50] = 'x'; // behind the end, so no part of the file
    }
    meet();
    const int appender = open("/shared", O_WRONLY | O_APPEND);
    for (int count = 0; !first && count < 8; ++count) {
        assert(write(appender, "a", 1) == 1 && bytes[size + count] == 'a');
    }
    assert(close(appender) == 0 && (first || ftruncate(file, 4 * page) == 0));
    meet();
    assert(bytes[size + 7] == 'a' && bytes[size + 50] == 0 && byte_at(file, size + 50) == 0);
}

static int lock(int command, int type, off_t start, struct flock* range) {
    *range = (struct flock){.l_type = (short)type, .l_start = start, .l_len = 1};
    return fcntl(file, command, range);
}

static void deadlock(bool first) {
    struct flock range;
    assert(lock(F_SETLK, F_WRLCK, first, &range) == 0);
    meet();
    assert(lock(F_GETLK, F_WRLCK, !first, &range) == 0 && range.l_type == F_WRLCK);
    assert(!first || range.l_pid == head->second);
    meet();
    if (lock(F_SETLKW, F_WRLCK, !first, &range) != 0) {
        assert(errno == EDEADLK && lock(F_SETLK, F_UNLCK, first, &range) == 0);
        ++head->deadlocks;
    }
    meet();
    assert(head->deadlocks == 1);
}

static void use_alone(void) {
    const int large = open("/large", O_RDWR | O_CREAT, 0666);
    assert(ftruncate(large, (off_t)more_than_is_held * page) == 0);
    char* all = map(large, (size_t)more_than_is_held * page);
    for (size_t index = 0; index < more_than_is_held; ++index) {
        all[index * page] = (char)(index | 1);
    }
    for (size_t index = 0; index < more_than_is_held; index += 61) {
        assert(byte_at(large, (off_t)index * page) == (char)(index | 1));
    }
    // The mapping is the buffer, for another file and for its own.
    const int copy = open("/copy", O_RDWR | O_CREAT, 0666);
    assert(write(copy, all, 300 * page) == 300 * page && byte_at(copy, 298 * page) == (char)299);
    assert(pwrite(large, all, 40 * page, page) == 40 * page && all[page] == 1);
    assert(pread(copy, all, 40 * page, 2 * page) == 40 * page && byte_at(large, 0) == 3);
    all[0] = 'd';
    assert(pread(large, &all[1], 1, 0) == 1 && all[1] == 'd');
    assert(close(open("/large", O_WRONLY | O_TRUNC)) == 0 && ftruncate(large, 2) == 0);
    assert(all[0] == 0 && byte_at(large, 1) == 0);
}

static void rival(void) {
    assert(map(file, size) == MAP_FAILED && errno == EBUSY);
    assert(mkdir("/refused", 0777) == 0);
    while (map(file, size) == MAP_FAILED) { // until the first has ended
        nap();
    }
}

// The second store is lost too, and only the run's status can tell.
static void store_on_a_full_volume(void) {
    const int sparse = open("/sparse", O_RDWR | O_CREAT, 0666);
    const int filler = open("/filler", O_WRONLY | O_CREAT, 0666);
    static const char block[page];
    assert(ftruncate(sparse, size) == 0);
    while (write(filler, block, page) > 0) {
    }
    char* hole = map(sparse, size);
    hole[0] = 'x';
    assert(msync(hole, page, MS_SYNC) == -1 && errno == ENOSPC && hole[0] == 0);
    hole[page] = 'x';
}

int main(int argc, char** argv) {
    if (strcmp(argv[1], "full") == 0) {
        store_on_a_full_volume();
        return puts("told") < 0;
    }
    const bool first = strcmp(argv[1], "first") == 0;
    const bool rivals = argc > 2;
    if (!first) {
        await_name("/ready");
    }
    file = open("/shared", O_RDWR | O_CREAT, 0666);
    if (rivals && !first) {
        rival();
        return puts("refused") < 0;
    }
    assert(!first || ftruncate(file, size) == 0);
    bytes = map(file, size);
    head = (Head*)bytes;
    assert(bytes != MAP_FAILED && (!first || mkdir("/ready", 0777) == 0));
    if (rivals) {
        await_name("/refused");
        return 0;
    }
    if (!first) {
        head->second = getpid();
    }
    count_together();
    mix_stores_and_calls(first);
    grow_under_the_mapping(first);
    deadlock(first);
    if (first) {
        use_alone();
    }
    memcpy(&bytes[page + (first ? 0 : 4)], first ? "left" : "over", 4);
    return puts("agreed") < 0;
}
