// Threads in the C library at once. None yields, so each is stopped wherever its time slice ends.
#include <malloc.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "tests/threads/common.h"

enum { page = 4096, pages = 16 };

static FILE* log_file;
static int shared_file;
static long stop_at;
static long lines[4];

static long use_names(long own, long round) {
    char name[32];
    char text[32] = "";
    struct stat status;
    snprintf(name, sizeof name, "own%ld-%ld", own, round % 3);
    const int descriptor = open(name, O_RDWR | O_CREAT | O_EXCL, 0666);
    const long size = (long)strlen(name);
    long wrong = write(descriptor, name, size) != size || pread(descriptor, text, 31, 0) != size;
    wrong += strcmp(name, text) != 0 || close(descriptor) != 0;
    wrong += stat(name, &status) != 0 || status.st_size != size || unlink(name) != 0;
    return wrong + (stat(name, &status) != -1 || errno != ENOENT);
}

static long use_mapping(long round) {
    const char* bytes = mmap(NULL, (size_t)pages * page, PROT_READ, MAP_SHARED, shared_file, 0);
    const long wrong = bytes[round % pages * page] != round % pages;
    return wrong + munmap((void*)bytes, (size_t)pages * page);
}

static long use_memory(long own, long round) {
    char* blocks[8];
    long wrong = 0;
    errno = (int)own;
    for (int i = 0; i < 8; ++i) {
        blocks[i] = malloc(30 + (round * i) % 500);
        snprintf(blocks[i], 30, "%ld.5", own + i);
    }
    for (int i = 0; i < 8; ++i) {
        wrong += strtod(blocks[i], NULL) != (double)(own + i) + 0.5;
        free(blocks[i]);
    }
    return wrong + (errno != own);
}

static void* work(void* place) {
    const long own = (long)place;
    long wrong = 0;
    for (long round = 0; round < 3 || microseconds(CLOCK_MONOTONIC) < stop_at; ++round) {
        wrong += use_names(own, round) + use_mapping(round) + use_memory(own, round);
        fprintf(log_file, "%ld %ld\n", own, lines[own]++);
    }
    return (void*)wrong;
}

static void* draw(void* unused) {
    return (char*)unused + rand(); // NOLINT(cert-msc30-c,cert-msc50-cpp)
}

static void* parse(void* unused) {
    return (char*)unused + (strtod("1.234567890123456789012e300", NULL) > 1);
}

static size_t in_use(void) {
#ifdef __GLIBC__
    const struct mallinfo2 heap = mallinfo2();
#else
    const struct mallinfo heap = mallinfo();
#endif
    SHOW(heap.arena == heap.uordblks + heap.fordblks);
    return heap.uordblks;
}

static void check_for_leaks(void) {
    join(start(parse, NULL));
    const size_t before = in_use();
    void* volatile block = malloc(50000);
    for (int i = 0; i < 20; ++i) {
        join(start(parse, NULL));
    }
    SHOW((in_use() - before) / 1000);
    free(block);
}

void check_libraries(void) {
    log_file = fopen("log", "w+");
    shared_file = open("shared", O_RDWR | O_CREAT, 0666);
    for (int i = 0; i <= pages; ++i) {
        lines[0] += pwrite(shared_file, &(char){(char)i}, 1, (off_t)i * page) - 1;
    }
    stop_at = microseconds(CLOCK_MONOTONIC) + 300000;
    SHOW(run_four(work));

    long next[4] = {0};
    long own = 0;
    long number = 0;
    fseek(log_file, 0, SEEK_SET);
    // NOLINTNEXTLINE(cert-err34-c)
    while (fscanf(log_file, "%ld %ld\n", &own, &number) == 2 && number == next[own % 4]) {
        ++next[own % 4];
    }
    SHOW(memcmp(next, lines, sizeof lines));

    srand(7); // NOLINT(cert-msc32-c,cert-msc51-cpp)
    const long first = (long)draw(NULL);
    srand(7); // NOLINT(cert-msc32-c,cert-msc51-cpp)
    SHOW(join(start(draw, NULL)) == first);
    check_for_leaks();
}
