// Attributes and names. Every path is absolute and three levels deep.
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "apps/bench/workload/workload.h"

enum { warm_up = 3, dot_entries = 2 };

// Of operations that change nothing, and so can be repeated.
static Figure repeat(const Case* wanted, void (*once)(const Scene*, int file), int file) {
    const Scene* scene = enter_scene(wanted);
    for (size_t sample = 0; sample < warm_up + wanted->samples; ++sample) {
        if (sample == warm_up) {
            discard_samples();
        }
        once(scene, file);
    }
    return take_median();
}

static void check_status(const Scene* scene, int result, const struct stat* status) {
    require_success(result == 0, "can't get the data file's status");
    require(S_ISREG(status->st_mode) && (size_t)status->st_size == scene->shape.size,
            "a status is wrong");
}

static void fstat_once(const Scene* scene, int file) {
    struct stat status = {0};
    int result = 0;
    TIME(result = fstat(file, &status));
    check_status(scene, result, &status);
}

static void stat_once(const Scene* scene, [[maybe_unused]] int file) {
    struct stat status = {0};
    int result = 0;
    TIME(result = stat(scene->data.text, &status));
    check_status(scene, result, &status);
}

static void open_close_once(const Scene* scene, [[maybe_unused]] int file) {
    int result = 0;
    TIME(result = close(open(scene->data.text, O_RDONLY)));
    require_success(result == 0, "can't open and close the data file");
}

static void list_once(const Scene* scene, [[maybe_unused]] int file) {
    const size_t expected =
        dot_entries + scene->shape.files + scene->created + (scene->shape.size != 0);
    const Ticks start = start_timing();
    const size_t found = count_entries(scene->directory.text);
    record(ticks_since(start) / expected);
    require(found == expected, "a listing has the wrong length");
}

Figure measure_fstat(const Case* wanted) {
    const int file = open(enter_scene(wanted)->data.text, O_RDONLY);
    require_success(file >= 0, "can't open the data file");
    const Figure median = repeat(wanted, fstat_once, file);
    close_file(file);
    return median;
}

Figure measure_stat(const Case* wanted) {
    return repeat(wanted, stat_once, -1);
}

Figure measure_open_close(const Case* wanted) {
    return repeat(wanted, open_close_once, -1);
}

// An entry's share of a whole listing.
Figure measure_readdir(const Case* wanted) {
    return repeat(wanted, list_once, -1);
}

static void open_read_close(const Scene* scene, size_t number) {
    const Path path = small_file(scene, number);
    unsigned char buffer[small_file_bytes] = {0};
    const Ticks start = start_timing();
    const int file = open(path.text, O_RDONLY);
    const ssize_t count = read(file, buffer, sizeof buffer);
    const int closed = close(file);
    record(ticks_since(start));
    require_success(count == sizeof buffer && closed == 0, "can't read a small file");
    require(memcmp(buffer, pattern(number), sizeof buffer) == 0, "a read gave wrong bytes");
}

// Reads every file once, then files at random.
Figure measure_open_read_close(const Case* wanted) {
    require(wanted->files != 0, "files must be at least 1");
    const Scene* scene = enter_scene(wanted);
    for (size_t number = 0; number < wanted->files; ++number) {
        open_read_close(scene, number);
        discard_samples();
    }
    for (size_t sample = 0; sample < wanted->samples; ++sample) {
        open_read_close(scene, random_below(wanted->files));
    }
    return take_median();
}

// Each of these two times its steps until the scene has `count` created files.
static void create_up_to(Scene* scene, size_t count) {
    for (; scene->created < count; ++scene->created) {
        const size_t number = scene->shape.files + scene->created;
        const Path path = small_file(scene, number);
        const unsigned char* bytes = pattern(number);
        show_progress("files created", scene->created, count);
        TIME(write_file(path.text, bytes, page_bytes));
    }
}

static void unlink_created(Scene* scene) {
    for (size_t index = 0; index < scene->created; ++index) {
        const Path path = small_file(scene, scene->shape.files + index);
        int result = 0;
        TIME(result = unlink(path.text));
        require_success(result == 0, "can't remove a file");
    }
    scene->created = 0;
}

// Create, write 4 KiB and close, while the directory grows by `samples` files.
Figure measure_create(const Case* wanted) {
    Scene* scene = enter_scene(wanted);
    unlink_created(scene);
    discard_samples();
    create_up_to(scene, wanted->samples);
    for (size_t number = wanted->files; number < wanted->files + scene->created; ++number) {
        check_file(small_file(scene, number).text, pattern(number), page_bytes);
    }
    return take_median();
}

// Those files again, oldest first.
Figure measure_unlink(const Case* wanted) {
    Scene* scene = enter_scene(wanted);
    create_up_to(scene, wanted->samples);
    discard_samples();
    unlink_created(scene);
    const Figure median = take_median();
    list_once(scene, -1);
    discard_samples();
    return median;
}

// The total for `files` empty files whose short names all collide.
Figure measure_long_names(const Case* wanted) {
    const Path directory = new_directory();
    Ticks total = 0;
    for (size_t number = 0; number < wanted->files; ++number) {
        const Path path = make_path("%s/long file name %05lu.txt", directory.text, number);
        show_progress("long names", number, wanted->files);
        const Ticks start = start_timing();
        close_file(create_file(path.text));
        total += ticks_since(start);
    }
    require(count_entries(directory.text) == dot_entries + wanted->files, "a name is missing");
    MARK(mark_result);
    return (Figure){.ticks = total, .samples = 1};
}
