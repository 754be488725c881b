// Lookups among very many empty files. A figure is a mean, since a median would hide a cache that
// misses less than half of the time.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "apps/bench/workload/workload.h"

// Successive cases add to one tree, if its directories are of the size that they want.
static struct {
    Path top;
    size_t files;
    size_t directories;
} tree;

static Path path_of(size_t directory, size_t file) {
    return make_path("%s/%lu/long file name %05lu.txt", tree.top.text, directory, file);
}

static void grow_tree(const Case* wanted) {
    require(wanted->files != 0 && wanted->directories != 0, "files and directories start at 1");
    if (tree.files != wanted->files || tree.directories > wanted->directories) {
        tree.top = new_directory();
        tree.files = wanted->files;
        tree.directories = 0;
    }
    for (; tree.directories < wanted->directories; ++tree.directories) {
        const Path directory = make_path("%s/%lu", tree.top.text, tree.directories);
        require_success(mkdir(directory.text, 0777) == 0, "can't make a directory");
        for (size_t file = 0; file < tree.files; ++file) {
            show_progress("files set up", tree.directories * tree.files + file,
                          wanted->directories * tree.files);
            close_file(create_file(path_of(tree.directories, file).text));
        }
    }
}

static int open_and_close(const char* path) {
    return close(open(path, O_RDONLY));
}

static int get_status(const char* path) {
    struct stat status;
    return stat(path, &status);
}

// The warm-up is as long as what is timed, and chooses other files.
static Figure mean_of(const Case* wanted, int (*look_up)(const char*), bool in_turn) {
    static uint64_t cases;
    grow_tree(wanted);
    seed_random(++cases); // Else this case would find the files that the last one left in a cache.
    const Ticks patience =
        4000000000; // A cliff shows in a few samples, and all would take minutes.
    Ticks total = 0;
    size_t sample = 0;
    for (int pass = 0; pass < 2; ++pass) {
        discard_samples();
        total = 0;
        for (sample = 0; sample < wanted->samples && total < patience; ++sample) {
            const size_t directory =
                in_turn ? sample % tree.directories : random_below(tree.directories);
            const Path path = path_of(directory, random_below(tree.files));
            const Ticks start = start_timing();
            const int result = look_up(path.text);
            total += ticks_since(start);
            require_success(result == 0, "can't find a file");
        }
    }
    MARK(mark_result);
    return (Figure){.ticks = total / sample, .samples = sample};
}

Figure measure_random_open(const Case* wanted) {
    return mean_of(wanted, open_and_close, false);
}

Figure measure_random_stat(const Case* wanted) {
    return mean_of(wanted, get_status, false);
}

// A random file of each directory in turn, which is the worst order for a cache of directories.
Figure measure_stat_in_turn(const Case* wanted) {
    return mean_of(wanted, get_status, true);
}
