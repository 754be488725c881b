// What the workloads share. They use only POSIX and rdtsc, so that Baklava and Linux run the same
// C.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "apps/bench/portable/clock.h"
#include "apps/bench/portable/failure.h"
#include "apps/bench/portable/figure.h"
#include "apps/bench/portable/random.h"

typedef struct Figure Figure;

// One figure to be, and the scene in which it is taken.
typedef struct {
    size_t bytes;       // that one read or write moves
    size_t samples;     // how often the operation is timed
    size_t files;       // small files in the directory
    size_t size;        // of the data file
    size_t fragments;   // of the data file
    size_t directories; // that each hold `files`, for lookups; or that share them, for scatter
    size_t blind;       // whether scatter uses O_BLIND
    size_t changes;     // between the versions that diff compares
    size_t forks;       // in a chain
} Case;

// Samples gather until `take_median` or `discard_samples`.
void record(Ticks duration);
void discard_samples(void);
Figure take_median(void); // less the cost of reading the clock

#define TIME(statement)                                                                            \
    do {                                                                                           \
        const Ticks start = start_timing();                                                        \
        statement;                                                                                 \
        record(ticks_since(start));                                                                \
    } while (false)

// Page-aligned and present.
unsigned char* allocate(size_t size);

enum { page_bytes = 4096, small_file_bytes = 128 };

// Fixed random bytes for small files. Each key starts elsewhere, so that files differ.
enum { max_pattern_bytes = 16384 };
const unsigned char* pattern(size_t key);

typedef struct {
    char text[80];
} Path;

[[gnu::format(printf, 1, 2)]] Path make_path(const char* format, ...);
Path new_directory(void); // empty, two levels deep

int create_file(const char* path);
void write_all(int file, const unsigned char* bytes, size_t count);
void close_file(int file);
void write_file(const char* path, const unsigned char* bytes, size_t count);
void check_file(const char* path, const unsigned char* expected, size_t count);
size_t count_entries(const char* directory); // with "." and ".."

// A directory of small files and, if `size` is not 0, one data file. Successive cases that ask for
// the same scene share it, because Linux is slow to fill a directory.
typedef struct {
    Case shape;
    Path directory;
    Path data;
    unsigned char* contents; // what the data file should hold
    size_t created;          // further files, which `create` left for `unlink`
} Scene;

Scene* enter_scene(const Case* wanted);
Path small_file(const Scene* scene, size_t number);

Figure measure_read(const Case* wanted);
Figure measure_write(const Case* wanted);
Figure measure_cold_read(const Case* wanted);
Figure measure_cold_write(const Case* wanted);
Figure measure_fstat(const Case* wanted);
Figure measure_stat(const Case* wanted);
Figure measure_open_close(const Case* wanted);
Figure measure_open_read_close(const Case* wanted);
Figure measure_readdir(const Case* wanted);
Figure measure_create(const Case* wanted);
Figure measure_unlink(const Case* wanted);
Figure measure_long_names(const Case* wanted);
Figure measure_random_open(const Case* wanted);
Figure measure_random_stat(const Case* wanted);
Figure measure_stat_in_turn(const Case* wanted);
Figure measure_postmark(const Case* wanted);
Figure measure_scatter(const Case* wanted);
Figure measure_find_scattered(const Case* wanted);
Figure measure_fork(const Case* wanted);
Figure measure_snapshot(const Case* wanted);
Figure measure_diff(const Case* wanted);
Figure measure_read_inherited(const Case* wanted);
Figure measure_read_rewritten(const Case* wanted);
Figure measure_read_patched(const Case* wanted);
Figure measure_reread_patched(const Case* wanted);
