// Jobs of other patterns, which show whether what speeds up the core jobs holds in general.
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "apps/bench/jobs/jobs.h"
#include "apps/bench/portable/random.h"

enum { builds = 200, folder_count = 100, root_count = 100, database_size = 2 * MiB };

static Tree source;
static Tree copy;
static File* objects[builds];
static File* folders[folder_count][2];
static File* in_root[root_count];
static File* lines;
static File* pair[2];
static File* journal;
static File* database;
static unsigned char database_copy[database_size];

static void name_files(void) {
    name_tree(&source, "/source");
    name_tree(&copy, "/copy");
    for (int index = 0; index < builds; ++index) {
        objects[index] = name_in_tree("/source", index, "o");
    }
    for (int index = 0; index < folder_count; ++index) {
        folders[index][0] = name_file("/source/new folder %03d", index);
        folders[index][1] = name_file("/source/module-19/moved folder %03d", index);
    }
    for (int index = 0; index < root_count; ++index) {
        in_root[index] = name_file("/note number %03d.txt", index);
    }
    lines = name_file("/source/lines.log");
    pair[0] = name_file("/source/first.log");
    pair[1] = name_file("/source/second.log");
    journal = name_file("/source/journal.log");
    database = name_file("/source/records.db");
}

static void make_source(void) {
    make_tree(&source);
}

static void copy_file(const File* from, File* to) {
    const int input = open_file(from, O_RDONLY);
    const int output = open_file(to, O_WRONLY | O_CREAT | O_EXCL);
    for (ssize_t count = 0; (count = read(input, buffer, 32 * KiB)) != 0;) {
        require_success(count > 0, "a read failed");
        write_bytes(output, buffer, count);
    }
    close_file(output);
    close_file(input);
    renew(to, from->size);
    to->key = from->key;
}

static void copy_tree(void) {
    make_folder(copy.top);
    for (int index = 0; index < tree_files; ++index) {
        if (index % files_in_folder == 0) {
            make_folder(copy.folders[index / files_in_folder]);
        }
        copy_file(source.files[index], copy.files[index]);
    }
}

static void remove_at(int parent, const char* name) {
    struct stat status;
    require_success(fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) == 0,
                    "can't get a listed name's status");
    if (S_ISDIR(status.st_mode)) {
        const int folder = openat(parent, name, O_RDONLY | O_DIRECTORY);
        DIR* stream = fdopendir(folder);
        require_success(stream != NULL, "can't open a folder");
        for (const struct dirent* entry = NULL; (entry = readdir(stream));) {
            if (entry->d_name[0] != '.') {
                remove_at(folder, entry->d_name);
            }
        }
        require_success(closedir(stream) == 0, "can't close a folder");
    }
    require_success(unlinkat(parent, name, S_ISDIR(status.st_mode) ? AT_REMOVEDIR : 0) == 0,
                    "can't remove a name");
}

static void walk_and_remove(void) {
    remove_at(AT_FDCWD, copy.top->path);
    note_removal(copy.top);
    for (int index = 0; index < tree_files; ++index) {
        note_removal(copy.folders[index / files_in_folder]);
        note_removal(copy.files[index]);
    }
}

// As a build does, it looks into a folder between changes to it.
static void build(void) {
    for (int index = 0; index < builds; ++index) {
        const int first_in_folder = index - index % files_in_folder;
        stat_file(objects[index]);
        stat_file(source.files[index]);
        for (int header = 0; header < 4; ++header) {
            stat_file(source.files[first_in_folder + header]);
        }
        copy_file(source.files[index], objects[index]);
        stat_file(objects[index]);
    }
}

static void move_folders(void) {
    for (int index = 0; index < folder_count; ++index) {
        make_folder(folders[index][0]);
    }
    for (int index = 0; index < folder_count; ++index) {
        move_file(folders[index][0], folders[index][1]);
    }
    for (int index = 0; index < folder_count; ++index) {
        remove_file(folders[index][1]);
    }
}

static void root_files(void) {
    for (int index = 0; index < root_count; ++index) {
        create_file(in_root[index], 1000, largest_call);
    }
    for (int index = 0; index < root_count; ++index) {
        stat_file(in_root[index]);
        const int descriptor = open_file(in_root[index], O_RDONLY);
        read_whole(descriptor, in_root[index], 4 * KiB);
        close_file(descriptor);
    }
    for (int index = 0; index < root_count; ++index) {
        remove_file(in_root[index]);
    }
}

static void log_lines(void) {
    enum { count = 500, length = 80 };
    renew(lines, (size_t)count * length);
    for (size_t done = 0; done < lines->size; done += length) {
        FILE* stream = fopen(lines->path, "a");
        require_success(stream != NULL, "can't open a stream");
        fprintf(stream, "%.*s", length, (const char*)bytes_of(lines, done));
        require_success(fclose(stream) == 0, "can't close a stream");
    }
}

static void append_to_two(void) {
    enum { count = 2000, length = 200 };
    int descriptors[2];
    for (int side = 0; side < 2; ++side) {
        renew(pair[side], (size_t)count * length);
        descriptors[side] = open_file(pair[side], O_WRONLY | O_CREAT | O_APPEND);
    }
    for (size_t done = 0; done < pair[0]->size; done += length) {
        write_part(descriptors[0], pair[0], done, length);
        write_part(descriptors[1], pair[1], done, length);
    }
    close_file(descriptors[0]);
    close_file(descriptors[1]);
}

static void append_and_sync(void) {
    enum { count = 200, length = 300 };
    renew(journal, (size_t)count * length);
    const int descriptor = open_file(journal, O_WRONLY | O_CREAT | O_APPEND);
    for (size_t done = 0; done < journal->size; done += length) {
        write_part(descriptor, journal, done, length);
        require_success(fdatasync(descriptor) == 0, "can't sync a file");
    }
    close_file(descriptor);
}

static void make_database(void) {
    invent(database_copy, database_size);
    database->copy = database_copy;
    create_file(database, database_size, largest_call);
    seed_random(1);
}

static void use_database(void) {
    enum { transactions = 40, calls = 100, length = 512 };
    const int descriptor = open_file(database, O_RDWR);
    for (int transaction = 0; transaction < transactions; ++transaction) {
        for (int call = 0; call < calls; ++call) {
            const size_t offset = random_below(database_size / length) * length;
            if (call % 4 == 3) {
                database_copy[offset] ^= 1; // A digit stays one.
                require_success(pwrite(descriptor, database_copy + offset, length, offset) ==
                                    length,
                                "a write failed");
                continue;
            }
            require_success(pread(descriptor, buffer, length, offset) == length, "a read failed");
            if (comparing) {
                compare(database, offset, length);
            }
        }
        require_success(fsync(descriptor) == 0, "can't sync a file");
    }
    close_file(descriptor);
}

static const Job jobs[] = {
    {"copy_tree", copy_tree, make_source},
    {"walk_and_remove", walk_and_remove},
    {"build", build},
    {"move_folders", move_folders},
    {"root_files", root_files},
    {"log_lines", log_lines},
    {"append_to_two", append_to_two},
    {"append_and_sync", append_and_sync},
    {"database", use_database, make_database},
    {NULL},
};

const JobList further_jobs = {name_files, jobs};
