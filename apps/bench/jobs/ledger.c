// What the volume should hold.
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "apps/bench/jobs/jobs.h"
#include "apps/bench/portable/random.h"

unsigned char letters[period + largest_call];
unsigned char buffer[largest_call];
bool comparing;

static const char* root;
static bool digits;
static File files[4000];
static size_t file_count;

void invent(unsigned char* bytes, size_t count) {
    fill_randomly(bytes, count);
    for (size_t index = 0; digits && index < count; ++index) {
        bytes[index] = '0' + bytes[index] % 10;
    }
}

void start_ledger(const char* path, bool only_digits) {
    root = path;
    digits = only_digits;
    const int first = digits ? '0' : 'a';
    const int kinds = digits ? 10 : 26;
    fill_randomly(letters, period);
    for (size_t index = 0; index < sizeof letters; ++index) {
        letters[index] = index < period ? first + letters[index] % kinds : letters[index - period];
    }
    memset(buffer, '?', sizeof buffer); // The program's own page faults are no part of a job.
}

File* name_file(const char* format, ...) {
    char path[path_capacity];
    const size_t start = snprintf(path, sizeof path, "%s", root);
    require(start < sizeof path / 2, "the folder's path is too long");
    va_list values;
    va_start(values, format);
    vsnprintf(path + start, sizeof path - start, format, values);
    va_end(values);
    require(file_count < sizeof files / sizeof *files, "the ledger is full");
    File* file = &files[file_count++];
    file->path = strdup(path);
    require(file->path != NULL, "out of memory");
    return file;
}

void renew(File* file, size_t size) {
    static size_t last_key;
    file->key = last_key += 64;
    file->size = size;
    file->exists = file->changed = true;
}

void note_removal(File* file) {
    file->exists = false;
    file->changed = true;
}

void note_move(File* from, File* to) {
    *to = (File){to->path, from->is_folder, true, true, from->size, from->key};
    note_removal(from);
}

void compare(const File* file, size_t offset, size_t count) {
    require(offset + count <= file->size && memcmp(buffer, bytes_of(file, offset), count) == 0,
            "a read gave wrong bytes");
}

static void check(const File* file) {
    struct stat status;
    if (!file->exists) {
        require(stat(file->path, &status) != 0, "a removed name is still there");
        require_success(errno == ENOENT, "can't look for a removed name");
    } else if (file->is_folder) {
        require(stat(file->path, &status) == 0 && S_ISDIR(status.st_mode), "a folder is missing");
    } else {
        const int descriptor = open_file(file, O_RDONLY);
        read_whole(descriptor, file, largest_call);
        close_file(descriptor);
    }
}

void check_changes(void) {
    comparing = true;
    for (File* file = files; file < files + file_count; ++file) {
        if (file->changed) {
            check(file);
            file->changed = false;
        }
    }
}

void remove_everything(void) {
    for (size_t index = file_count; index-- > 0;) {
        if (files[index].exists) {
            remove_file(&files[index]);
        }
        files[index].changed = false;
    }
}
