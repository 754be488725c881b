// Setting files up, and checking them afterwards.
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "apps/bench/workload/workload.h"

Path make_path(const char* format, ...) {
    Path path;
    va_list values;
    va_start(values, format);
    const int length = vsnprintf(path.text, sizeof path.text, format, values);
    va_end(values);
    require((size_t)length < sizeof path.text, "a path is too long");
    return path;
}

Path new_directory(void) {
    static unsigned made;
    Path outer;
    struct stat earlier; // On a PC, several runs share the volume.
    do {
        outer = make_path("/scene%u", ++made);
    } while (stat(outer.text, &earlier) == 0);
    errno = 0;
    const Path inner = make_path("%s/files", outer.text);
    require_success(mkdir(outer.text, 0777) == 0 && mkdir(inner.text, 0777) == 0,
                    "can't make a directory");
    return inner;
}

int create_file(const char* path) {
    const int file = open(path, O_WRONLY | O_CREAT | O_EXCL, 0666);
    require_success(file >= 0, "can't create a file");
    return file;
}

void write_all(int file, const unsigned char* bytes, size_t count) {
    require_success(write(file, bytes, count) == (ssize_t)count, "a write failed");
}

void close_file(int file) {
    require_success(close(file) == 0, "can't close a file");
}

void write_file(const char* path, const unsigned char* bytes, size_t count) {
    const int file = create_file(path);
    write_all(file, bytes, count);
    close_file(file);
}

void check_file(const char* path, const unsigned char* expected, size_t count) {
    static unsigned char buffer[1 << 16];
    const int file = open(path, O_RDONLY);
    require_success(file >= 0, "can't open a file");
    size_t done = 0;
    for (ssize_t got = 0; (got = read(file, buffer, sizeof buffer)) != 0; done += got) {
        require_success(got > 0, "a read failed");
        require(done + got <= count && memcmp(buffer, expected + done, got) == 0,
                "a file holds wrong bytes");
    }
    require(done == count, "a file is too short");
    close_file(file);
}

size_t count_entries(const char* directory) {
    DIR* stream = opendir(directory);
    require_success(stream != NULL, "can't open a directory");
    size_t count = 0;
    while (readdir(stream)) {
        ++count;
    }
    require_success(closedir(stream) == 0, "can't close a directory");
    return count;
}

Path small_file(const Scene* scene, size_t number) {
    return make_path("%s/f%05lu.dat", scene->directory.text, number);
}

// Another file takes a cluster after each fragment. Unsynced appends could be stored together.
static void write_data(const Scene* scene) {
    const size_t pages = scene->shape.size / page_bytes;
    const size_t fragments = scene->shape.fragments;
    require(fragments == 1 || fragments <= pages, "a fragment needs at least 4 KiB");
    const int data = create_file(scene->data.text);
    const int spacer = create_file(make_path("%s.gap", scene->directory.text).text);
    size_t done = 0;
    for (size_t fragment = 1; fragment < fragments; ++fragment) {
        const size_t end = pages * fragment / fragments * page_bytes;
        write_all(data, scene->contents + done, end - done);
        require_success(fsync(data) == 0, "can't sync a file");
        write_all(spacer, pattern(0), page_bytes);
        require_success(fsync(spacer) == 0, "can't sync a file");
        done = end;
    }
    write_all(data, scene->contents + done, scene->shape.size - done);
    close_file(spacer);
    close_file(data);
}

Scene* enter_scene(const Case* wanted) {
    static Scene scene;
    if (scene.contents && scene.shape.files == wanted->files && scene.shape.size == wanted->size &&
        scene.shape.fragments == wanted->fragments) {
        return &scene;
    }
    free(scene.contents);
    scene = (Scene){*wanted, new_directory(), .contents = allocate(wanted->size)};
    scene.data = make_path("%s/data.bin", scene.directory.text);
    for (size_t number = 0; number < wanted->files; ++number) {
        show_progress("files set up", number, wanted->files);
        write_file(small_file(&scene, number).text, pattern(number), small_file_bytes);
    }
    if (wanted->size != 0) {
        fill_randomly(scene.contents, wanted->size);
        write_data(&scene);
    }
    return &scene;
}
