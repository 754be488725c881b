// An ordinary POSIX program. It works in the current directory, which is empty, and prints the
// outcome of every call; the test compares what it prints in the guest and on Linux.
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <unistd.h>
#include <utime.h>

#include "show.h"

static char buffer[2 * PATH_MAX];
static struct stat status;

static void streams(void) {
    FILE* file = fopen("stream", "w+");
    for (int number = 0; number < 5000; ++number) {
        fprintf(file, "%d %.2f %zu %lld\n", number, number / 8.0, sizeof number, 1LL << 40);
    }
    SHOW(ftell(file));
    SHOW(fseek(file, 0, SEEK_SET));
    char* line = NULL;
    size_t capacity = 0;
    double sum = 0;
    while (getline(&line, &capacity, file) > 0) {
        sum += strtod(strchr(line, ' '), NULL);
    }
    printf("sum %g\n", sum);
    free(line);
    SHOW(fseek(file, -5, SEEK_END));
    SHOW(fputs("end of it\n", file) >= 0);
    SHOW(fseek(file, -16, SEEK_CUR));
    SHOW(fread(buffer, 1, 100, file));
    printf("%.16s", buffer);
    SHOW(feof(file) != 0);
    SHOW(fclose(file));

    put("log", "one\n");
    file = fopen("log", "a");
    fputs("two\n", file);
    SHOW(ftell(file));
    file = freopen("log", "r+", file);
    fputc('O', file);
    fclose(file);
    dump("log");
    SHOW(fopen("log", "wx") == NULL ? -1 : 0);

    file = fdopen(open("/dev/full", O_WRONLY), "w");
    fputs("lost", file);
    SHOW(fclose(file));

    char name[] = "tempXXXXXX";
    SHOW(close(mkstemp(name)));
    SHOW(remove(name));

    void* aligned = NULL;
    SHOW(posix_memalign(&aligned, 4096, 10) + (size_t)aligned % 4096);
    free(aligned);
}

static void bytes(void) {
    const int file = open("bytes", O_RDWR | O_CREAT | O_EXCL, 0666);
    SHOW(write(file, "0123456789", 10));
    SHOW(pwrite(file, "ab", 2, 4));
    SHOW(pwrite(file, "z", 1, 13));
    SHOW(lseek(file, 0, SEEK_CUR));
    SHOW(pread(file, buffer, 100, 8));
    SHOW(pread(file, buffer, 100, 1000));
    SHOW(pread(file, buffer, 1, LONG_MAX - 1));
    SHOW(pread(file, buffer, 1, -1));
    SHOW(pwrite(file, buffer, 0, 1000));
    SHOW(lseek(file, -15, SEEK_END));
    SHOW(lseek(file, 0, 77));
    const struct iovec pieces[] = {{"A", 1}, {"", 0}, {"BC", 2}};
    SHOW(writev(file, pieces, 3));
    dump("bytes");
    SHOW(ftruncate(file, 3));
    SHOW(ftruncate(file, 6));
    SHOW(ftruncate(file, -1));
    SHOW(read(file, buffer, 1));
    SHOW(fsync(file));
    SHOW(fdatasync(file));
    dump("bytes");

    const int reader = open("bytes", O_RDONLY);
    const int appender = open("bytes", O_WRONLY | O_APPEND | O_SYNC);
    SHOW(read(reader, buffer, 100));
    SHOW(write(appender, "+", 1));
    SHOW(lseek(appender, 0, SEEK_CUR));
    SHOW(read(reader, buffer, 100));
    SHOW(write(reader, "x", 1));
    SHOW(read(appender, buffer, 1));
    SHOW(ftruncate(reader, 0));
    SHOW(truncate("bytes", 2));
    SHOW(pread(reader, buffer, 100, 0));
    SHOW(unlink("bytes"));
    SHOW(write(appender, "gone", 4));
    SHOW(pread(reader, buffer, 100, 0));
    SHOW(close(reader) + close(appender) + close(file));
}

static void descriptors(void) {
    const int file = (int)SHOW(open("log", O_RDWR | O_CLOEXEC));
    const int copy = (int)SHOW(dup(file));
    SHOW(read(copy, buffer, 3));
    SHOW(lseek(file, 0, SEEK_CUR));
    SHOW(fcntl(file, F_GETFD));
    SHOW(fcntl(copy, F_GETFD));
    SHOW(fcntl(file, F_DUPFD, 20));
    SHOW(dup2(file, 20));
    SHOW(dup2(file, file));
    SHOW(dup2(99, file));
    SHOW(dup2(file, -1));
    SHOW(fcntl(file, F_SETFL, O_APPEND));
    SHOW((fcntl(copy, F_GETFL) & (O_ACCMODE | O_APPEND)) == (O_RDWR | O_APPEND));
    SHOW(close(file) + close(copy));
    SHOW(write(20, "three\n", 6));
    SHOW(isatty(20) ? 1 : -1);
    SHOW(close(20));
    SHOW(close(20));
    SHOW(read(-1, buffer, 1));
    SHOW(fstat(5000, &status));
    dump("log");

    const int zero = open("/dev/zero", O_RDONLY);
    const int null = open("/dev/null", O_RDWR | O_CREAT | O_TRUNC, 0666);
    SHOW(read(zero, buffer, 9) + buffer[0]);
    SHOW(write(null, buffer, 9));
    SHOW(read(null, buffer, 9));
    SHOW(fsync(null));
    SHOW(close(zero) + close(null));
}

// Every call that takes a path, on every way that a path can be wrong or odd.
static void paths(void) {
    static const char* const odd[] = {
        "",
        ".",
        "dir",
        "dir/",
        "dir/.",
        "dir/..",
        "file/",
        "file/.",
        "file/..",
        "file/x",
        "missing/.",
        "missing/..",
        "missing/x",
        "missing/../file",
        "file/../file",
        "dir//./../dir/inner/",
        buffer,
    };
    mkdir("dir", 0777);
    put("dir/inner", "");
    put("file", "text");
    memset(buffer, 'n', PATH_MAX + 1);
    for (size_t index = 0; index < sizeof odd / sizeof *odd; ++index) {
        const char* path = odd[index];
        printf("path '%.30s'\n", path);
        SHOW(stat(path, &status));
        SHOW(access(path, R_OK | W_OK));
        SHOW(try_open(path, O_RDONLY));
        SHOW(try_open(path, O_WRONLY));
        SHOW(try_open(path, O_RDONLY | O_DIRECTORY));
        SHOW(try_open(path, O_RDONLY | O_CREAT));
        SHOW(try_open(path, O_WRONLY | O_CREAT | O_EXCL));
        SHOW(truncate(path, 0));
        SHOW(utime(path, NULL));
        SHOW(mkdir(path, 0777));
        SHOW(rmdir(path));
        SHOW(unlink(path));
        SHOW(rename("file", path));
    }
    SHOW(try_open("missing/", O_WRONLY | O_CREAT));
    SHOW(try_open("file", O_RDONLY | O_DIRECTORY));
    SHOW(try_open("file", O_WRONLY | O_CREAT | O_EXCL));
    SHOW(rmdir("file"));
    SHOW(chdir("file"));
    SHOW(access("file", X_OK));
    SHOW(readlink("file", buffer, 10));
    SHOW(mkdir("other/", 0777));
    SHOW(rename("other", "dir"));
    SHOW(rename("other", "file"));
    SHOW(rename("dir", "dir/below"));
    SHOW(rename("file", "missing/"));
    SHOW(rename("missing", "file"));
    SHOW(rename("file", "./file"));
    SHOW(rename("other/", "renamed/"));
    SHOW(rename("log", "file"));
    dump("file");
    SHOW(remove("dir"));
    SHOW(remove("renamed"));
}

static int is_numbered(const struct dirent* entry) {
    return strstr(entry->d_name, "29") != NULL;
}

static void directories(void) {
    char top[PATH_MAX];
    const size_t prefix = strcmp(getcwd(top, sizeof top), "/") == 0 ? 0 : strlen(top);
    SHOW(chdir("dir"));
    puts(getcwd(buffer, sizeof buffer) + prefix);
    puts(realpath("../dir/./inner", buffer) + prefix);
    SHOW(getcwd(buffer, 2) == NULL ? -1 : 0);
    SHOW(realpath("missing", buffer) == NULL ? -1 : 0);
    for (int number = 0; number < 300; ++number) {
        sprintf(buffer, "é %d", number);
        put(buffer, "");
    }
    SHOW(chdir(".."));

    struct dirent** entries = NULL;
    const long count = SHOW(scandir("dir", &entries, is_numbered, alphasort));
    for (long index = 0; index < count; ++index) {
        puts(entries[index]->d_name);
        free(entries[index]);
    }
    free(entries);

    DIR* directory = opendir("dir");
    const int at = dirfd(directory);
    SHOW(read(at, buffer, 1));
    int files = 0;
    int folders = 0;
    for (const struct dirent* entry = NULL; (entry = readdir(directory)) != NULL;) {
        const int found = fstatat(at, entry->d_name, &status, 0) == 0;
        files += found && entry->d_type == DT_REG && entry->d_ino == status.st_ino;
        folders += found && entry->d_type == DT_DIR && S_ISDIR(status.st_mode);
    }
    printf("%d files, %d directories\n", files, folders);
    SHOW(rename("dir", "moved"));
    SHOW(mkdirat(at, "sub", 0777));
    SHOW(close(openat(at, "sub/new", O_WRONLY | O_CREAT, 0666)));
    SHOW(renameat(at, "sub/new", AT_FDCWD, "new"));
    SHOW(unlinkat(at, "sub", AT_REMOVEDIR));
    SHOW(openat(99, "x", O_RDONLY));
    rewinddir(directory);
    for (const struct dirent* entry = NULL; (entry = readdir(directory)) != NULL;) {
        files -= unlinkat(at, entry->d_name, 0) == 0;
    }
    printf("%d left\n", files);
    SHOW(closedir(directory));
    SHOW(rmdir("moved"));
    SHOW(opendir("file") == NULL ? -1 : 0);
}

static void attributes(void) {
    const struct utimbuf whole = {1000000000, 1200000000};
    SHOW(utime("file", &whole));
    SHOW(lstat("file", &status) + status.st_mtime);
    const struct timeval micro[] = {{1000000000, 0}, {1300000000, 0}};
    SHOW(utimes("file", micro));
    const int file = open("file", O_RDWR);
    struct timespec nano[] = {{0, UTIME_NOW}, {0, UTIME_OMIT}};
    SHOW(futimens(file, nano));
    SHOW(fstat(file, &status) + status.st_mtime);
    SHOW(S_ISREG(status.st_mode) * status.st_size);
    nano[1].tv_nsec = 1000000000;
    SHOW(utimensat(AT_FDCWD, "file", nano, 0));
    SHOW(write(file, "x", 1) + close(file));
    SHOW(stat("file", &status) == 0 && status.st_mtime > 1300000000);

    struct stat other;
    SHOW(stat("new", &other) == 0 && other.st_ino != status.st_ino);
    struct statvfs volume;
    SHOW(statvfs(".", &volume) == 0 && volume.f_bfree > 0 && volume.f_bfree < volume.f_blocks);
    SHOW(statvfs("missing", &volume));
}

int main(void) {
    streams();
    bytes();
    descriptors();
    paths();
    directories();
    attributes();
    errno = ENAMETOOLONG;
    perror("the end");
    return 0;
}
