// What the jobs share. They use only POSIX and rdtsc, so that every system runs the same C.
// docs/results/jobs.md says what each does.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <unistd.h>

#include "apps/bench/portable/failure.h"

enum { KiB = 1 << 10, MiB = 1 << 20, largest_call = 128 * KiB, path_capacity = 256 };

// A file or folder that some job makes, and what the volume should hold of it.
typedef struct {
    const char* path;
    bool is_folder;
    bool exists;
    bool changed; // since it was last checked
    size_t size;
    size_t key;                // chooses its bytes,
    const unsigned char* copy; // unless they are here
} File;

// Paths start with `root`. A folder must be named before what is in it.
void start_ledger(const char* root, bool only_digits);
[[gnu::format(printf, 1, 2)]] File* name_file(const char* format, ...);

// Compares all that has changed with the volume, byte by byte.
void check_changes(void);
void remove_everything(void);

// Gives the file a size and bytes that it has not had before. Writing them is up to the caller.
void renew(File* file, size_t size);
void note_removal(File* file);
void note_move(File* from, File* to);

// Random bytes, or digits if the ledger was started so.
void invent(unsigned char* bytes, size_t count);

// Letters, which repeat after a number of pages that is no power of two.
enum { period = 17 * 4 * KiB };
extern unsigned char letters[period + largest_call];

static inline const unsigned char* bytes_of(const File* file, size_t offset) {
    return file->copy ? file->copy + offset : letters + (file->key + offset) % period;
}

// Every read goes here.
extern unsigned char buffer[largest_call];

// Set for the second, untimed pass.
extern bool comparing;
void compare(const File* file, size_t offset, size_t count);

// These fail the program, or succeed.
int open_file(const File* file, int flags);
void close_file(int descriptor);
// Says why a write was short, which only the next one is told.
_Noreturn void fail_to_write(int descriptor, const unsigned char* bytes, ssize_t written);

static inline void write_bytes(int descriptor, const unsigned char* bytes, size_t count) {
    const ssize_t written = write(descriptor, bytes, count);
    if (written != (ssize_t)count) {
        fail_to_write(descriptor, bytes, written);
    }
}

void write_part(int descriptor, const File* file, size_t offset, size_t count);
void write_whole(int descriptor, const File* file, size_t step);
void read_whole(int descriptor, const File* file, size_t step);
void create_file(File* file, size_t size, size_t step);
void stat_file(const File* file);
void remove_file(File* file);
void move_file(File* from, File* to);
void make_folder(File* folder);

enum { tree_folders = 20, files_in_folder = 30, tree_files = tree_folders * files_in_folder };

typedef struct {
    File* top;
    File* folders[tree_folders];
    File* files[tree_files]; // folder by folder
} Tree;

File* name_in_tree(const char* top, int index, const char* suffix);
void name_tree(Tree* tree, const char* top);
void make_tree(Tree* tree);

typedef struct {
    const char* name;
    void (*run)(void);
    void (*prepare)(void); // not timed
} Job;

// Each list ends with a job that has no name. `name_files` makes no call to the system.
typedef struct {
    void (*name_files)(void);
    const Job* jobs;
} JobList;

extern const JobList core_jobs;
extern const JobList further_jobs;
