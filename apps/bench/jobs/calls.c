// The calls that jobs are made of. Each checks its result, and keeps the ledger.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "apps/bench/jobs/jobs.h"

int open_file(const File* file, int flags) {
    const int descriptor = open(file->path, flags, 0644);
    require_success(descriptor >= 0, "can't open a file");
    return descriptor;
}

void close_file(int descriptor) {
    require_success(close(descriptor) == 0, "can't close a file");
}

void fail_to_write(int descriptor, const unsigned char* bytes, ssize_t written) {
    if (written >= 0 && write(descriptor, bytes + written, 1) >= 0) {
        errno = 0;
    }
    fail_with_errno("a write failed");
}

void write_part(int descriptor, const File* file, size_t offset, size_t count) {
    write_bytes(descriptor, bytes_of(file, offset), count);
}

void write_whole(int descriptor, const File* file, size_t step) {
    for (size_t done = 0; done < file->size; done += step) {
        write_part(descriptor, file, done, file->size - done < step ? file->size - done : step);
    }
}

// Until a read gives nothing.
void read_whole(int descriptor, const File* file, size_t step) {
    size_t done = 0;
    for (ssize_t count = 0; (count = read(descriptor, buffer, step)) != 0; done += count) {
        require_success(count > 0, "a read failed");
        if (comparing) {
            compare(file, done, count);
        }
    }
    require(done == file->size, "a file has the wrong length");
}

void create_file(File* file, size_t size, size_t step) {
    renew(file, size);
    const int descriptor = open_file(file, O_WRONLY | O_CREAT | O_TRUNC);
    write_whole(descriptor, file, step);
    close_file(descriptor);
}

void stat_file(const File* file) {
    struct stat status;
    const int result = stat(file->path, &status);
    if (file->exists) {
        require_success(result == 0, "can't get a file's status");
        require((size_t)status.st_size == file->size, "a status has the wrong size");
    } else {
        require(result != 0, "an absent name was found");
        require_success(errno == ENOENT, "can't look for an absent name");
    }
}

void remove_file(File* file) {
    require_success((file->is_folder ? rmdir(file->path) : unlink(file->path)) == 0,
                    "can't remove a name");
    note_removal(file);
}

void move_file(File* from, File* to) {
    require_success(rename(from->path, to->path) == 0, "can't rename");
    note_move(from, to);
}

void make_folder(File* folder) {
    require_success(mkdir(folder->path, 0755) == 0, "can't make a folder");
    folder->is_folder = folder->exists = folder->changed = true;
}
