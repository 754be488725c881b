// More files than memory can know of, made in random order, and found again by a later boot.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "apps/bench/workload/workload.h"

#ifndef O_BLIND
#define O_BLIND 0
#endif

static void put_digits(char* end, size_t count, size_t number) {
    for (; count != 0; --count, number /= 10) {
        *--end = (char)('0' + number % 10);
    }
}

// It lasts until the next call. printf would take much of the time of a create.
static const char* path_of(const Case* wanted, size_t number) {
    static char path[] = "/folder-0000/file-0000000.dat";
    put_digits(path + sizeof "/folder-0000" - 1, 4, number % wanted->directories);
    put_digits(path + sizeof path - sizeof ".dat", 7, number);
    return path;
}

// A permutation of the numbers below `count`, which takes no memory. Each step of the loop permutes
// the numbers up to `mask`, so it comes back below `count`.
static size_t shuffled(size_t number, size_t count) {
    const int bits = 64 - __builtin_clzl(count);
    const size_t mask = ((size_t)1 << bits) - 1;
    do {
        for (int round = 0; round < 3; ++round) {
            number = (number * 0x9E3779B1 + 0x7F4A7C15) & mask;
            number ^= number >> (bits + 1) / 2;
        }
    } while (number >= count);
    return number;
}

static void check_shape(const Case* wanted) {
    require(wanted->files - 1 < 10000000 && wanted->directories - 1 < 10000,
            "there are 1 to 10,000,000 files, in 1 to 10,000 directories");
}

// The figure's `extra` is the longest that one open or close took.
Figure measure_scatter(const Case* wanted) {
    check_shape(wanted);
    const int flags = O_WRONLY | O_CREAT | O_EXCL | (wanted->blind ? O_BLIND : 0);
    Ticks longest = 0;
    discard_samples();
    const Ticks start = start_timing();
    for (size_t number = 0; number < wanted->directories; ++number) {
        require_success(mkdir(make_path("/folder-%04lu", number).text, 0777) == 0,
                        "can't make a directory");
    }
    for (size_t done = 0; done < wanted->files; ++done) {
        const char* path = path_of(wanted, shuffled(done, wanted->files));
        const Ticks before = ticks();
        const int file = open(path, flags, 0666);
        const Ticks between = ticks();
        require_success(file >= 0 && close(file) == 0, "can't create a file");
        const Ticks after = ticks();
        longest = between - before > longest ? between - before : longest;
        longest = after - between > longest ? after - between : longest;
    }
    sync();
    const Ticks total = ticks_since(start);
    MARK(mark_result);
    return (Figure){.ticks = total, .samples = 1, .extra = longest};
}

// The figure is the sum. Afterwards it checks that every file is there.
Figure measure_find_scattered(const Case* wanted) {
    check_shape(wanted);
    Ticks total = 0;
    discard_samples();
    for (size_t sample = 0; sample < wanted->samples; ++sample) {
        const char* path = path_of(wanted, random_below(wanted->files));
        struct stat status;
        const Ticks start = start_timing();
        const int result = stat(path, &status);
        total += ticks_since(start);
        require_success(result == 0, "can't find a file");
    }
    MARK(mark_result);
    size_t found = 0;
    for (size_t number = 0; number < wanted->directories; ++number) {
        found += count_entries(make_path("/folder-%04lu", number).text) - 2;
    }
    require(found == wanted->files, "a listing lacks files");
    return (Figure){.ticks = total, .samples = 1};
}
