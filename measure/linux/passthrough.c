//     passthrough [--cached] FOLDER [FUSE OPTIONS] MOUNTPOINT
//
// Shows FOLDER through FUSE with no caching of names, attributes or bytes, so that this layer sees
// every call, as a layer that enforces a policy must. It has the calls that the workloads make.
// --cached keeps libfuse's defaults instead, and with them the page cache and read-ahead.
#define FUSE_USE_VERSION 31
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fuse3/fuse.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int folder;
static bool cached;

static const char* relative(const char* path) {
    return path[1] ? path + 1 : ".";
}

static int reply(ssize_t result) {
    return result < 0 ? -errno : (int)result;
}

static void* configure([[maybe_unused]] struct fuse_conn_info* connection,
                       struct fuse_config* config) {
    if (!cached) {
        config->entry_timeout = config->negative_timeout = config->attr_timeout = 0;
        config->direct_io = 1;
    }
    config->nullpath_ok = 1;
    return NULL;
}

static int get_status(const char* path, struct stat* status, struct fuse_file_info* file) {
    return reply(file ? fstat(file->fh, status) : fstatat(folder, relative(path), status, 0));
}

static int make_directory(const char* path, mode_t mode) {
    return reply(mkdirat(folder, relative(path), mode));
}

static int remove_file(const char* path) {
    return reply(unlinkat(folder, relative(path), 0));
}

static int create_file(const char* path, mode_t mode, struct fuse_file_info* file) {
    const int descriptor = openat(folder, relative(path), file->flags, mode);
    file->fh = descriptor;
    return descriptor < 0 ? -errno : 0;
}

static int open_file(const char* path, struct fuse_file_info* file) {
    return create_file(path, 0, file);
}

static int release([[maybe_unused]] const char* path, struct fuse_file_info* file) {
    return reply(close(file->fh));
}

static int read_file([[maybe_unused]] const char* path, char* bytes, size_t count, off_t offset,
                     struct fuse_file_info* file) {
    return reply(pread(file->fh, bytes, count, offset));
}

static int write_file([[maybe_unused]] const char* path, const char* bytes, size_t count,
                      off_t offset, struct fuse_file_info* file) {
    return reply(pwrite(file->fh, bytes, count, offset));
}

// Gives all entries at once; libfuse keeps them until the directory is closed.
static int list([[maybe_unused]] const char* path, void* buffer, fuse_fill_dir_t add,
                [[maybe_unused]] off_t offset, struct fuse_file_info* file,
                [[maybe_unused]] enum fuse_readdir_flags flags) {
    DIR* stream = fdopendir(dup(file->fh));
    if (!stream) {
        return -errno;
    }
    rewinddir(stream);
    for (const struct dirent* entry = NULL; (entry = readdir(stream));) {
        const struct stat status = {.st_ino = entry->d_ino, .st_mode = DTTOIF(entry->d_type)};
        add(buffer, entry->d_name, &status, 0, 0);
    }
    return reply(closedir(stream));
}

int main(int count, char** arguments) {
    static const struct fuse_operations operations = {
        .init = configure,
        .getattr = get_status,
        .mkdir = make_directory,
        .unlink = remove_file,
        .create = create_file,
        .open = open_file,
        .release = release,
        .read = read_file,
        .write = write_file,
        .opendir = open_file,
        .readdir = list,
        .releasedir = release,
    };
    cached = count > 1 && strcmp(arguments[1], "--cached") == 0;
    if (cached) {
        --count;
        ++arguments;
    }
    folder = count > 1 ? open(arguments[1], O_RDONLY | O_DIRECTORY) : -1;
    if (folder < 0) {
        fputs("usage: passthrough [--cached] FOLDER [FUSE OPTIONS] MOUNTPOINT\n", stderr);
        return EXIT_FAILURE;
    }
    return fuse_main(count - 1, arguments + 1, &operations, NULL);
}
