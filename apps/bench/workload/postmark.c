// PostMark, as Katcher describes it in "PostMark: A New File System Benchmark" (NetApp TR-3022).
//
// A pool of `files` numbered files of random sizes is spread over subdirectories, one for each
// thousand files, since in a single one Linux's vfat would do little but search. Each of `samples`
// transactions then reads a whole file or appends to one, and creates a file or deletes one, all
// with even odds. No file grows beyond the largest size. The sizes are the report's defaults, and
// bytes move in the 4 KiB blocks that its buffered I/O would make.
//
// Transactions differ too much for a median, so a sample is the mean of a batch of them. Only the
// file calls are timed.
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "apps/bench/workload/workload.h"

enum { smallest_file = 500, largest_file = 10000, block_bytes = 4096, batch = 100 };
enum { files_per_directory = 1000, dot_entries = 2 };

// It holds the first `size` bytes of `pattern(number)`.
typedef struct {
    size_t directory;
    size_t number;
    size_t size;
} File;

typedef struct {
    Path* directories;
    size_t directory_count;
    File* files;
    size_t count;
    size_t last_number;
} Pool;

static Path path_of(const Pool* pool, const File* file) {
    return make_path("%s/%lu", pool->directories[file->directory].text, file->number);
}

static size_t next_block(size_t left) {
    return left < block_bytes ? left : block_bytes;
}

static Ticks grow(const Pool* pool, File* file, int flags, size_t size) {
    const Path path = path_of(pool, file);
    const unsigned char* bytes = pattern(file->number);
    const Ticks start = start_timing();
    const int descriptor = open(path.text, O_WRONLY | flags, 0666);
    require_success(descriptor >= 0, "can't open a file to write");
    for (size_t count = 0; (count = next_block(size - file->size)); file->size += count) {
        write_all(descriptor, bytes + file->size, count);
    }
    close_file(descriptor);
    return ticks_since(start);
}

static Ticks create_one(Pool* pool) {
    File* file = &pool->files[pool->count++];
    *file = (File){random_below(pool->directory_count), ++pool->last_number};
    const size_t size = smallest_file + random_below(largest_file - smallest_file + 1);
    return grow(pool, file, O_CREAT | O_TRUNC, size);
}

static Ticks append_to_one(Pool* pool) {
    File* file = &pool->files[random_below(pool->count)];
    if (file->size == largest_file) {
        return 0;
    }
    return grow(pool, file, O_APPEND, file->size + 1 + random_below(largest_file - file->size));
}

static Ticks read_one(const Pool* pool) {
    static unsigned char buffer[largest_file];
    const File* file = &pool->files[random_below(pool->count)];
    const Path path = path_of(pool, file);
    const Ticks start = start_timing();
    const int descriptor = open(path.text, O_RDONLY);
    for (size_t done = 0, count = 0; (count = next_block(file->size - done)); done += count) {
        require_success(read(descriptor, buffer + done, count) == (ssize_t)count, "a read failed");
    }
    close_file(descriptor);
    const Ticks duration = ticks_since(start);
    require(memcmp(buffer, pattern(file->number), file->size) == 0, "a read gave wrong bytes");
    return duration;
}

static Ticks delete_one(Pool* pool) {
    File* file = &pool->files[random_below(pool->count)];
    const Path path = path_of(pool, file);
    *file = pool->files[--pool->count];
    const Ticks start = start_timing();
    require_success(unlink(path.text) == 0, "can't remove a file");
    return ticks_since(start);
}

static Ticks transact(Pool* pool) {
    const Ticks first = random_below(2) ? read_one(pool) : append_to_one(pool);
    return first + (random_below(2) || pool->count == 1 ? create_one(pool) : delete_one(pool));
}

Figure measure_postmark(const Case* wanted) {
    require(wanted->files != 0, "files must be at least 1");
    require(wanted->samples % batch == 0, "samples must be a multiple of 100");
    const size_t directories = (wanted->files + files_per_directory - 1) / files_per_directory;
    Pool pool = {calloc(directories, sizeof(Path)), directories,
                 calloc(wanted->files + wanted->samples, sizeof(File))};
    require(pool.directories && pool.files, "out of memory");
    for (size_t index = 0; index < directories; ++index) {
        pool.directories[index] = new_directory();
    }
    while (pool.count < wanted->files) {
        show_progress("files set up", pool.count, wanted->files);
        create_one(&pool);
    }
    discard_samples();
    for (size_t done = 0; done < wanted->samples; done += batch) {
        show_progress("transactions", done, wanted->samples);
        Ticks total = 0;
        for (int transaction = 0; transaction < batch; ++transaction) {
            total += transact(&pool);
        }
        record(total / batch);
    }
    size_t listed = 0;
    for (size_t index = 0; index < directories; ++index) {
        listed += count_entries(pool.directories[index].text) - dot_entries;
    }
    require(listed == pool.count, "a listing has the wrong length");
    for (const File* file = pool.files; file != pool.files + pool.count; ++file) {
        check_file(path_of(&pool, file).text, pattern(file->number), file->size);
    }
    free(pool.files);
    free(pool.directories);
    return take_median();
}
