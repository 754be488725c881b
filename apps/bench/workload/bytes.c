// Reads and overwrites at random multiples of their size. A copy of the file in memory says what
// each read should give, and what the file should hold in the end.
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "apps/bench/workload/workload.h"

typedef struct {
    int file;
    unsigned char* contents;
    size_t size;
    unsigned char* buffer;
    size_t bytes;
} Access;

typedef void Operation(const Access* access, size_t offset);

static void read_once(const Access* access, size_t offset) {
    const unsigned char* expected = access->contents + offset;
    access->buffer[0] = ~expected[0];
    ssize_t count = 0;
    TIME(count = pread(access->file, access->buffer, access->bytes, offset));
    require_success(count == (ssize_t)access->bytes, "a read failed");
    require(memcmp(access->buffer, expected, access->bytes) == 0, "a read gave wrong bytes");
}

static void write_once(const Access* access, size_t offset) {
    fill_randomly(access->buffer, access->bytes);
    memcpy(access->contents + offset, access->buffer, access->bytes);
    ssize_t count = 0;
    TIME(count = pwrite(access->file, access->buffer, access->bytes, offset));
    require_success(count == (ssize_t)access->bytes, "a write failed");
}

static size_t random_offset(const Access* access) {
    return random_below(access->size / access->bytes) * access->bytes;
}

static Access prepare(const Case* wanted) {
    require(wanted->bytes != 0 && wanted->bytes <= wanted->size, "bytes must be from 1 to size");
    return (Access){
        .size = wanted->size, .buffer = allocate(wanted->bytes), .bytes = wanted->bytes};
}

static int open_for(Operation* operation, const char* path) {
    const int file = open(path, operation == read_once ? O_RDONLY : O_RDWR);
    require_success(file >= 0, "can't open a file");
    return file;
}

// Calls of the measured kind and size all over the file, which change no byte of it.
static void warm_up(Operation* operation, const Access* access) {
    enum { calls_per_mebibyte = 40 };
    const size_t mebibytes = (access->size + (1 << 20) - 1) >> 20;
    for (size_t call = 0; call < mebibytes * calls_per_mebibyte; ++call) {
        const size_t offset = random_offset(access);
        const ssize_t count =
            operation == read_once
                ? pread(access->file, access->buffer, access->bytes, offset)
                : pwrite(access->file, access->contents + offset, access->bytes, offset);
        require_success(count == (ssize_t)access->bytes, "a call to warm up failed");
    }
}

// Warm means that the descriptor has been busy, and has done the same to these very bytes before.
static Figure measure_warm(const Case* wanted, Operation* operation) {
    Access access = prepare(wanted);
    const Scene* scene = enter_scene(wanted);
    access.contents = scene->contents;
    access.file = open_for(operation, scene->data.text);
    warm_up(operation, &access);
    for (int pass = 0; pass < 2; ++pass) {
        discard_samples();
        seed_random(1);
        for (size_t sample = 0; sample < wanted->samples; ++sample) {
            operation(&access, random_offset(&access));
        }
    }
    close_file(access.file);
    if (operation == write_once) {
        check_file(scene->data.text, access.contents, access.size);
    }
    free(access.buffer);
    return take_median();
}

// Leaves the bytes on the disk alone. Only Linux has a page cache to drop.
static void write_uncached(const char* path, const unsigned char* bytes, size_t count) {
    const int file = create_file(path);
    write_all(file, bytes, count);
    require_success(fsync(file) == 0, "can't sync a file");
#ifdef __GLIBC__
    require_success(posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED) == 0,
                    "can't drop a file's cache");
#endif
    close_file(file);
}

// Cold means the first call after `open`, on a file that nobody has read. Each sample has its own.
static Figure measure_cold(const Case* wanted, Operation* operation) {
    Access access = prepare(wanted);
    access.contents = allocate(access.size);
    const Path directory = new_directory();
    for (size_t sample = 0; sample < wanted->samples; ++sample) {
        const Path path = make_path("%s/cold%lu.bin", directory.text, sample);
        fill_randomly(access.contents, access.size);
        write_uncached(path.text, access.contents, access.size);
        access.file = open_for(operation, path.text);
        operation(&access, random_offset(&access));
        close_file(access.file);
        check_file(path.text, access.contents, access.size);
        require_success(unlink(path.text) == 0, "can't remove a file");
    }
    free(access.contents);
    free(access.buffer);
    return take_median();
}

Figure measure_read(const Case* wanted) {
    return measure_warm(wanted, read_once);
}

Figure measure_write(const Case* wanted) {
    return measure_warm(wanted, write_once);
}

Figure measure_cold_read(const Case* wanted) {
    return measure_cold(wanted, read_once);
}

Figure measure_cold_write(const Case* wanted) {
    return measure_cold(wanted, write_once);
}
