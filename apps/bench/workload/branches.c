// What a store's versions cost. "/" is its lobby.
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "apps/bench/branching.h"
#include "apps/bench/workload/workload.h"

enum {
    files_in_directory = 100,
    large_pages = 1024,
    popular_files = 20, // the first ones, which every fork of a chain rewrites
    stride = 7919,      // a prime, so its multiples are different files
};

static Path file_in(const char* branch, size_t number) {
    return make_path("/%s/%lu/file-%06lu.dat", branch, number / files_in_directory, number);
}

static void overwrite(const char* path, const unsigned char* bytes, size_t count, size_t offset) {
    const int file = open(path, O_WRONLY);
    require_success(file >= 0 && pwrite(file, bytes, count, (off_t)offset) == (ssize_t)count,
                    "can't overwrite a file");
    close_file(file);
}

static void fill_main(const Case* wanted) {
    static size_t made;
    require(wanted->files > popular_files && wanted->files % stride != 0 && made <= wanted->files,
            "that number of files won't do");
    for (; made < wanted->files; ++made) {
        if (made % files_in_directory == 0) {
            require_success(mkdir(make_path("/main/%lu", made / files_in_directory).text, 0777) ==
                                0,
                            "can't make a directory");
        }
        write_file(file_in("main", made).text, pattern(made), small_file_bytes);
    }
    sync();
}

static Path new_name(void) {
    static unsigned made;
    return make_path("version-%u", ++made);
}

static Path add_version(const char* verb, const char* from) {
    const Path name = new_name();
    require(change_store(verb, from, name.text), "can't add a version");
    return name;
}

static uint64_t used_bytes(void) {
    struct statvfs status;
    require_success(statvfs("/", &status) == 0, "can't examine the volume");
    return (status.f_blocks - status.f_bfree) * status.f_frsize;
}

// Each follows a change. The figure's `extra` is the most bytes that one added to the volume.
static Figure measure_adding(const Case* wanted, const char* verb) {
    fill_main(wanted);
    uint64_t most = 0;
    discard_samples();
    for (size_t sample = 0; sample < wanted->samples; ++sample) {
        const size_t number = random_below(wanted->files);
        overwrite(file_in("main", number).text, pattern(number), small_file_bytes, 0);
        const uint64_t before = used_bytes();
        Path name;
        TIME(name = add_version(verb, "main"));
        const uint64_t after = used_bytes();
        most = after > before + most ? after - before : most;
        check_file(file_in(name.text, number).text, pattern(number), small_file_bytes);
    }
    Figure figure = take_median();
    figure.extra = most;
    return figure;
}

Figure measure_fork(const Case* wanted) {
    return measure_adding(wanted, "fork");
}

Figure measure_snapshot(const Case* wanted) {
    return measure_adding(wanted, "snapshot");
}

Figure measure_diff(const Case* wanted) {
    fill_main(wanted);
    require(wanted->changes - 1 < wanted->files, "changes are from 1 to files");
    const Path fork = add_version("fork", "main");
    for (size_t change = 0; change < wanted->changes; ++change) {
        const size_t number = change * stride % wanted->files;
        overwrite(file_in(fork.text, number).text, pattern(number + 1), small_file_bytes, 0);
    }
    sync();
    discard_samples();
    for (size_t sample = 0; sample < wanted->samples; ++sample) {
        size_t lines = 0;
        TIME(lines = ask_store("diff", "main", fork.text));
        require(lines == wanted->changes, "diff names other files");
    }
    return take_median();
}

// Forks of forks. Each rewrites the popular files, and a page of a large file.
static struct {
    Path last;
    size_t forks;
    unsigned char* large; // what it holds in the last
} chain = {.last = {"main"}};

static void grow_chain(const Case* wanted) {
    fill_main(wanted);
    require(wanted->forks != 0 && wanted->forks >= chain.forks, "forks start at 1, and only grow");
    if (!chain.large) {
        chain.large = allocate((size_t)large_pages * page_bytes);
        fill_randomly(chain.large, (size_t)large_pages * page_bytes);
        write_file("/main/large", chain.large, (size_t)large_pages * page_bytes);
    }
    for (; chain.forks < wanted->forks; ++chain.forks) {
        chain.last = add_version("fork", chain.last.text);
        for (size_t number = 0; number < popular_files; ++number) {
            overwrite(file_in(chain.last.text, number).text, pattern(number + chain.forks + 1),
                      small_file_bytes, 0);
        }
        const size_t offset = random_below(large_pages) * page_bytes;
        fill_randomly(chain.large + offset, page_bytes);
        overwrite(make_path("/%s/large", chain.last.text).text, chain.large + offset, page_bytes,
                  offset);
    }
    sync();
}

// The mean of opening, reading and closing files for the first time.
static Figure read_once(const char* version, size_t first, size_t count, size_t samples,
                        size_t rewrites) {
    require(samples <= count, "there are fewer files than samples");
    Ticks total = 0;
    discard_samples();
    for (size_t sample = 0; sample < samples; ++sample) {
        const size_t number = first + sample * stride % count;
        const Path path = file_in(version, number);
        unsigned char bytes[small_file_bytes];
        const Ticks start = start_timing();
        const int file = open(path.text, O_RDONLY);
        const bool is_read = read(file, bytes, sizeof bytes) == sizeof bytes && close(file) == 0;
        total += ticks_since(start);
        require_success(is_read, "can't read a file");
        require(memcmp(bytes, pattern(number + rewrites), sizeof bytes) == 0,
                "a file holds wrong bytes");
    }
    MARK(mark_result);
    return (Figure){.ticks = total / samples, .samples = samples};
}

Figure measure_read_inherited(const Case* wanted) {
    grow_chain(wanted);
    return read_once(chain.last.text, popular_files, wanted->files - popular_files, wanted->samples,
                     0);
}

// The fork has just written them, so they are read in a snapshot of it, which knows none yet.
Figure measure_read_rewritten(const Case* wanted) {
    grow_chain(wanted);
    return read_once(add_version("snapshot", chain.last.text).text, 0, popular_files, popular_files,
                     chain.forks);
}

// The mean of the last pass. The first fetches routes and maps pages, and each fork has added two
// extents to those.
static Figure read_patched(const Case* wanted, int passes) {
    grow_chain(wanted);
    const int file = open(make_path("/%s/large", chain.last.text).text, O_RDONLY);
    unsigned char* bytes = allocate(page_bytes);
    Ticks total = 0;
    for (size_t sample = 0; sample < passes * wanted->samples; ++sample) {
        if (sample % wanted->samples == 0) {
            discard_samples();
            total = 0;
        }
        const size_t offset = random_below(large_pages) * page_bytes;
        const Ticks start = start_timing();
        const ssize_t count = pread(file, bytes, page_bytes, (off_t)offset);
        total += ticks_since(start);
        require_success(count == page_bytes, "a read failed");
        require(memcmp(bytes, chain.large + offset, page_bytes) == 0, "a read gave wrong bytes");
    }
    MARK(mark_result);
    close_file(file);
    free(bytes);
    return (Figure){.ticks = total / wanted->samples, .samples = wanted->samples};
}

Figure measure_read_patched(const Case* wanted) {
    return read_patched(wanted, 1);
}

Figure measure_reread_patched(const Case* wanted) {
    return read_patched(wanted, 4);
}
