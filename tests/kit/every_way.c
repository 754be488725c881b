// Makes a file in each transfer mode by every way there is to change one, and reads it back by
// every way. The host knows what /MODE must then hold. With an argument, it tries attributes.
#include <assert.h>
#include <baklava.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { page = 4096, size = 6 * page };

static char expected[size];
static char buffer[size] __attribute__((aligned(page)));

static const char* letters(char letter, int offset, int count) {
    memset(expected + offset, letter, count);
    return memset(buffer, letter, count);
}

static void change(int file, const char* name) {
    assert(pwrite(file, letters('a', 0, 3 * page), 3 * page, 0) == 3 * page);
    for (int i = 0; i < 40; ++i) { // often enough for `auto` to map
        assert(pwrite(file, letters('b', page + i, 1), 1, page + i) == 1);
    }
    assert(pwrite(file, letters('c', 4 * page, 10), 10, 4 * page) == 10);
    assert(ftruncate(file, size - 10) == 0);
    assert(ftruncate(file, 1 << 30) == -1 && errno == ENOSPC);
    assert(pwrite(file, buffer, 1, 1 << 30) == -1 && errno == ENOSPC);

    const int appender = open(name, O_WRONLY | O_APPEND);
    assert(write(appender, letters('d', size - 10, 10), 10) == 10);
    assert(close(appender) == 0);

    char* mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    assert(mapped != MAP_FAILED && memcmp(mapped, expected, size) == 0);
    memcpy(mapped + 2 * page, letters('e', 2 * page, 10), 10);
    assert(munmap(mapped, size) == 0);
}

static void use_ring(int file) {
    struct baklava_ring* ring = baklava_ring_open();
    struct baklava_completion done;
    assert(baklava_ring_register(ring, buffer, size, BAKLAVA_READ_INTO) == 0);
    assert(baklava_ring_write(ring, file, letters('f', 0, 10), 10, 0, 0) == 0);
    assert(baklava_ring_wait(ring, &done, 1) == 1 && done.result == 10);
    assert(memcmp(buffer, expected, 10) == 0); // the layer changed its own copy
    assert(baklava_ring_read(ring, file, buffer, size, 0, 0) == 0);
    assert(baklava_ring_wait(ring, &done, 1) == 1 && done.result == size);
    assert(memcmp(buffer, expected, size) == 0);
    baklava_ring_close(ring);
}

static void try_attributes(const char* name) {
    const int file = open(name, O_RDWR);
    struct stat status;
    for (int i = 0; i < 5; ++i) { // often enough for them to be shared
        assert(fstat(file, &status) == 0);
        printf("%ld\n", (long)status.st_mtime);
    }
    assert(rename(name, "/moved") == 0 && fsync(file) == 0);
}

int main(int argc, char** argv) {
    if (argc > 1) {
        try_attributes(argv[1]);
        return 0;
    }
    const char* modes[] = {"string", "registers", "fpage", "window", "mapped", "ring", "auto"};
    for (size_t i = 0; i < sizeof modes / sizeof *modes; ++i) {
        assert(baklava_set_transfer(modes[i]) == 0);
        memset(expected, 0, size);
        const int file = open(modes[i], O_RDWR | O_CREAT, 0644);
        change(file, modes[i]);
        use_ring(file);
        for (int round = 0; round < 20; ++round) {
            memset(buffer, '?', page);
            assert(pread(file, buffer, page, page) == page);
            assert(memcmp(buffer, expected + page, page) == 0);
        }
        assert(close(file) == 0);
    }
    return 0;
}
