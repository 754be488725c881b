// The 13 jobs that the targets are about. Each works on what those before it left.
#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "apps/bench/jobs/jobs.h"

enum { saves = 100, log_size = MiB, record_size = 64, large_size = 8 * MiB };

static Tree tree;
static File* absent[tree_files];
static File* drafts[saves];
static File* log_file;
static File* large[2];

File* name_in_tree(const char* top, int index, const char* suffix) {
    static const char* const stems[] = {"buffer", "config", "driver", "format", "helper",
                                        "loader", "memory", "parser", "socket", "thread"};
    return name_file("%s/module-%02d/%s_file_%03d.%s", top, index / files_in_folder,
                     stems[index % (sizeof stems / sizeof *stems)], index, suffix);
}

void name_tree(Tree* named, const char* top) {
    named->top = name_file("%s", top);
    for (int folder = 0; folder < tree_folders; ++folder) {
        named->folders[folder] = name_file("%s/module-%02d", top, folder);
    }
    for (int index = 0; index < tree_files; ++index) {
        named->files[index] = name_in_tree(top, index, "c");
    }
}

static void name_files(void) {
    name_tree(&tree, "/tree");
    for (int index = 0; index < tree_files; ++index) {
        absent[index] = name_in_tree("/tree", index, "h");
    }
    for (int save = 0; save < saves; ++save) {
        drafts[save] = name_in_tree("/tree", save * (tree_files / saves), "tmp");
    }
    log_file = name_file("/tree/log.txt");
    large[0] = name_file("/tree/large-1.bin");
    large[1] = name_file("/tree/large-2.bin");
}

// Most files are small, and most bytes are in the few that are large.
static size_t size_in_tree(int index) {
    static const size_t sizes[] = {100,  2500, 700,  5000, 300,   1500, 12000, 200,  3500,  900,
                                   7000, 400,  1800, 600,  60000, 150,  3000,  1100, 20000, 2000};
    return sizes[index % (sizeof sizes / sizeof *sizes)];
}

void make_tree(Tree* made) {
    make_folder(made->top);
    for (int index = 0; index < tree_files; ++index) {
        if (index % files_in_folder == 0) {
            make_folder(made->folders[index / files_in_folder]);
        }
        create_file(made->files[index], size_in_tree(index), largest_call);
    }
}

static void create_tree(void) {
    make_tree(&tree);
}

// Takes the listed files off `files`, and their sizes off `bytes`.
static void list(const char* folder, size_t* files, size_t* bytes) {
    DIR* stream = opendir(folder);
    require_success(stream != NULL, "can't open a folder");
    char path[2 * path_capacity];
    char* name = stpcpy(path, folder);
    *name++ = '/';
    for (const struct dirent* entry = NULL; (entry = readdir(stream));) {
        if (entry->d_name[0] == '.') {
            continue;
        }
        struct stat status;
        memcpy(name, entry->d_name, strlen(entry->d_name) + 1);
        require_success(lstat(path, &status) == 0, "can't get a listed name's status");
        if (S_ISDIR(status.st_mode)) {
            list(path, files, bytes);
        } else {
            *files -= 1;
            *bytes -= status.st_size;
        }
    }
    require_success(closedir(stream) == 0, "can't close a folder");
}

static void list_tree(void) {
    size_t files = tree_files;
    size_t bytes = 0;
    for (int index = 0; index < tree_files; ++index) {
        bytes += tree.files[index]->size;
    }
    list(tree.top->path, &files, &bytes);
    require(files == 0 && bytes == 0, "the listing is wrong");
}

static void stat_tree(void) {
    for (int index = 0; index < tree_files; ++index) {
        stat_file(tree.files[index]);
        stat_file(absent[index]);
    }
}

static void read_tree(void) {
    for (int index = 0; index < tree_files; ++index) {
        const File* file = tree.files[index];
        const int descriptor = open_file(file, O_RDONLY);
        struct stat status;
        require_success(fstat(descriptor, &status) == 0, "can't get an open file's status");
        require((size_t)status.st_size == file->size, "a status has the wrong size");
        read_whole(descriptor, file, 64 * KiB);
        close_file(descriptor);
    }
}

static void save(void) {
    for (size_t index = 0; index < saves; ++index) {
        File* draft = drafts[index];
        renew(draft, 3000);
        const int descriptor = open_file(draft, O_WRONLY | O_CREAT | O_TRUNC);
        write_whole(descriptor, draft, largest_call);
        require_success(fsync(descriptor) == 0, "can't sync a file");
        close_file(descriptor);
        move_file(draft, tree.files[index * (tree_files / saves)]);
    }
}

static void rewrite(File* file, int flags, size_t size, size_t step) {
    renew(file, size);
    const int descriptor = open_file(file, flags);
    write_whole(descriptor, file, step);
    close_file(descriptor);
}

static void read_by(const File* file, size_t step) {
    const int descriptor = open_file(file, O_RDONLY);
    read_whole(descriptor, file, step);
    close_file(descriptor);
}

static void append_64(void) {
    rewrite(log_file, O_WRONLY | O_CREAT | O_APPEND, log_size, record_size);
}

static void read_64(void) {
    read_by(log_file, record_size);
}

static void write_4k(void) {
    create_file(large[0], large_size, 4 * KiB);
}

static void write_128k(void) {
    create_file(large[1], large_size, 128 * KiB);
}

static void overwrite_4k(void) {
    rewrite(large[0], O_WRONLY, large_size, 4 * KiB);
}

static void read_4k(void) {
    read_by(large[0], 4 * KiB);
}

static void read_128k(void) {
    read_by(large[1], 128 * KiB);
}

static void remove_tree(void) {
    for (int index = 0; index < tree_files; ++index) {
        remove_file(tree.files[index]);
    }
}

static const Job jobs[] = {
    {"create_tree", create_tree},
    {"list_tree", list_tree},
    {"stat_tree", stat_tree},
    {"read_tree", read_tree},
    {"save", save},
    {"append_64", append_64},
    {"read_64", read_64},
    {"write_4k", write_4k},
    {"write_128k", write_128k},
    {"overwrite_4k", overwrite_4k},
    {"read_4k", read_4k},
    {"read_128k", read_128k},
    {"remove_tree", remove_tree},
    {NULL},
};

const JobList core_jobs = {name_files, jobs};
