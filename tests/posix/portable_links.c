// As portable.c, for the calls that need a volume with all of POSIX. It needn't run as root.
#define _GNU_SOURCE
#include <dirent.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "show.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

static char buffer[70000];
static char top[PATH_MAX];
static struct stat status;

static void describe(const char* path) {
    if (lstat(path, &status) != 0) {
        printf("%s: %s\n", path, strerror(errno));
        return;
    }
    printf("%s: mode %o, %d links, size %ld\n", path, (unsigned)status.st_mode,
           (int)status.st_nlink, S_ISDIR(status.st_mode) ? 0 : (long)status.st_size);
}

static long type_after(int result) {
    return result == 0 ? (long)(status.st_mode >> 12) : -1;
}

static void show_place(const char* path) {
    puts(path == NULL ? strerror(errno) : path + strlen(top));
}

static void clear(const char* path) {
    DIR* directory = opendir(path);
    for (const struct dirent* entry = NULL; (entry = readdir(directory)) != NULL;) {
        char inner[PATH_MAX];
        snprintf(inner, sizeof inner, "%s/%s", path, entry->d_name);
        if (entry->d_name[0] != '.' && entry->d_type == DT_DIR) {
            clear(inner);
        } else if (entry->d_name[0] != '.') {
            unlink(inner);
        }
    }
    closedir(directory);
    rmdir(path);
}

static const char* const names[] = {
    "to_file", "to_dir",     "dangling", "loop", "twice", "absolute",
    "slashed", "to_new_dir", "to_dot",   "deep", "up",    "through_file",
};

static void make_links(void) {
    mkdir("w", 0777);
    mkdir("w/dir", 0777);
    mkdir("w/dir/sub", 0777);
    put("w/file", "text");
    put("w/dir/x", "inner");
    snprintf(buffer, sizeof buffer, "%s/w/dir", top);
    const char* const targets[] = {
        "file",  "dir",      "missing", "loop",       "to_dir",    buffer,
        "file/", "missing/", ".",       "twice//sub", "deep/../x", "file/..",
    };
    for (size_t index = 0; index < COUNT(names); ++index) {
        char path[100];
        snprintf(path, sizeof path, "w/%s", names[index]);
        symlink(targets[index], path);
    }
}

static void look_at(const char* path) {
    SHOW(type_after(stat(path, &status)));
    SHOW(type_after(lstat(path, &status)));
    SHOW(readlink(path, buffer, 1));
    show_place(realpath(path, buffer));
    SHOW(access(path, R_OK | W_OK));
    SHOW(try_open(path, O_RDONLY));
    SHOW(try_open(path, O_WRONLY | O_NOFOLLOW));
    SHOW(try_open(path, O_RDONLY | O_DIRECTORY));
    SHOW(try_open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
    SHOW(chmod(path, 0755));
    SHOW(chown(path, -1, -1));
    SHOW(truncate(path, 4));
    SHOW(utimensat(AT_FDCWD, path, NULL, AT_SYMLINK_NOFOLLOW));
    SHOW(getxattr(path, "user.none", NULL, 0));
}

// Each of these may succeed, and is then undone.
static int change(int which, const char* path) {
    // clang-format off
    switch (which) {
    case 0: return SHOW(try_open(path, O_WRONLY | O_CREAT | O_EXCL));
    case 1: return SHOW(try_open(path, O_WRONLY | O_CREAT));
    case 2: return SHOW(mkdir(path, 0777));
    case 3: return SHOW(symlink("file", path));
    case 4: return SHOW(link("w/file", path));
    case 5: return SHOW(rmdir(path));
    case 6: return SHOW(unlink(path));
    case 7: return SHOW(rename(path, "w/new"));
    case 8: return SHOW(rename("w/file", path));
    case 9: return SHOW(link(path, "w/new"));
    default: return SHOW(linkat(AT_FDCWD, path, AT_FDCWD, "w/new", AT_SYMLINK_FOLLOW));
    }
    // clang-format on
}

// Every call that takes a path, on every kind of link, at the path's end and before it.
static void paths(void) {
    static const char* const endings[] = {"", "/", "/.", "/..", "/x", "/../x"};
    make_links();
    for (size_t index = 0; index < COUNT(names) * COUNT(endings); ++index) {
        char path[100];
        snprintf(path, sizeof path, "w/%s%s", names[index / COUNT(endings)],
                 endings[index % COUNT(endings)]);
        printf("path %s\n", path);
        look_at(path);
        for (int which = 0; which <= 10; ++which) {
            if (change(which, path) == 0) {
                printf("%ld ", type_after(lstat("w/new", &status)));
                printf("%ld ", type_after(lstat("w/missing", &status)));
                printf("%ld\n", type_after(lstat("w/dir/x", &status)));
                unlink("x");
                rmdir("x");
                clear("w");
                make_links();
            }
        }
    }
}

static void chains(void) {
    char name[10];
    put("c0", "end");
    for (int number = 1; number <= 41; ++number) {
        sprintf(buffer, "c%d", number - 1);
        sprintf(name, "c%d", number);
        symlink(buffer, name);
    }
    SHOW(try_open("c40", O_RDONLY));
    SHOW(try_open("c41", O_RDONLY));
    SHOW(stat("c40", &status) + stat("c41", &status));
    SHOW(symlink("", "empty"));
    memset(buffer, 't', PATH_MAX);
    buffer[PATH_MAX] = '\0';
    SHOW(symlink(buffer, "long"));
    SHOW(symlink(buffer + PATH_MAX - 1000, "long"));
    SHOW(readlink("long", buffer, sizeof buffer));
    SHOW(readlink("long", buffer, 0));
    SHOW(symlink("/dev/null", "null"));
    SHOW(try_open("null", O_WRONLY | O_CREAT | O_TRUNC));
    SHOW(type_after(stat("null", &status)));
}

static void directories(void) {
    SHOW(chdir("w/deep"));
    show_place(getcwd(buffer, sizeof buffer));
    SHOW(chdir("../../to_dot/.."));
    show_place(getcwd(buffer, sizeof buffer));

    const int at = open("w/deep", O_RDONLY);
    SHOW(symlinkat("../x", at, "up"));
    SHOW(symlinkat(top, at, "top"));
    SHOW(rename("w/dir", "moved"));
    SHOW(fstatat(at, "up", &status, 0) + status.st_size);
    SHOW(fstatat(at, "up", &status, AT_SYMLINK_NOFOLLOW) + status.st_size);
    SHOW(fstatat(at, "top/moved/x", &status, 0) + status.st_size);
    SHOW(type_after(fstatat(at, "", &status, AT_EMPTY_PATH)));
    SHOW(fstatat(at, "up", &status, AT_REMOVEDIR));
    SHOW(readlinkat(at, "up", buffer, 100));
    SHOW(linkat(at, "up", at, "../y", AT_SYMLINK_FOLLOW));
    SHOW(mkfifoat(at, "../fifo", 0666));
    SHOW(mknodat(at, "../socket", S_IFSOCK | 0600, 0));
    SHOW(mknodat(at, "../plain", 0640, 0));
    SHOW(mknodat(at, "../never", S_IFDIR | 0700, 0));
    SHOW(fchdir(at));
    show_place(getcwd(buffer, sizeof buffer));
    SHOW(chdir("..") + symlink("x", "z") + close(at));
    SHOW(try_open("socket", O_RDONLY));
    SHOW(truncate("fifo", 0));
    SHOW(chmod("fifo", 0620));

    struct dirent** entries = NULL;
    const int count = scandir(".", &entries, NULL, alphasort);
    for (int index = 0; index < count; ++index) {
        describe(entries[index]->d_name);
        printf("type %d, %d\n", entries[index]->d_type, entries[index]->d_ino == status.st_ino);
    }
    SHOW(chdir(top));
}

static void modes(void) {
    SHOW(umask(027));
    const int file = open("private", O_RDWR | O_CREAT, 04666);
    SHOW(mkdir("shared", 03777));
    describe("private");
    describe("shared");
    SHOW(umask(022));
    SHOW(access("private", X_OK));
    SHOW(fchmod(file, 06751));
    SHOW(access("private", X_OK));
    SHOW(fstat(file, &status) + fchown(file, status.st_uid, status.st_gid));
    describe("private");
    const int reader = open("private", O_RDONLY);
    SHOW(fchmod(reader, 0604) + chmod("shared", 02750) + mkdir("shared/inner", 0700));
    describe("private");
    describe("shared/inner");
    SHOW(fchmodat(AT_FDCWD, "c1", 0600, AT_SYMLINK_NOFOLLOW));
    SHOW(lchown("c41", -1, -1));

    const struct timespec times[] = {{-86400, 5}, {1000000000, 123456789}};
    SHOW(utimensat(AT_FDCWD, "c1", times, AT_SYMLINK_NOFOLLOW) + lstat("c1", &status));
    printf("%ld.%ld %ld.%ld\n", (long)status.st_atime, status.st_atim.tv_nsec,
           (long)status.st_mtime, status.st_mtim.tv_nsec);
    SHOW(status.st_ctime > status.st_mtime);
    SHOW(stat("c1", &status) == 0 && status.st_mtime > 1000000000);
    SHOW(unlink("private") + fstat(file, &status) + status.st_nlink);
    SHOW(close(file) + close(reader));
}

static void renames(void) {
    put("one", "1");
    put("two", "2");
    SHOW(renameat2(AT_FDCWD, "one", AT_FDCWD, "two", RENAME_NOREPLACE));
    SHOW(renameat2(AT_FDCWD, "one", AT_FDCWD, "w/to_dot/one", RENAME_NOREPLACE));
    SHOW(renameat2(AT_FDCWD, "one", AT_FDCWD, "two", RENAME_EXCHANGE));
    SHOW(renameat2(AT_FDCWD, "w/to_dot/one", AT_FDCWD, "two", RENAME_EXCHANGE));
    SHOW(renameat2(AT_FDCWD, "w/one", AT_FDCWD, "two", RENAME_EXCHANGE | RENAME_NOREPLACE));
    SHOW(renameat2(AT_FDCWD, "shared", AT_FDCWD, "two/", RENAME_EXCHANGE));
    SHOW(renameat2(AT_FDCWD, "two", AT_FDCWD, "shared/", RENAME_EXCHANGE));
    dump("shared");
    dump("w/one");
}

static void extended(void) {
    const int file = open("c0", O_WRONLY);
    SHOW(setxattr("c1", "user.colour", "blue", 4, XATTR_REPLACE));
    SHOW(setxattr("c1", "user.colour", "blue", 4, XATTR_CREATE));
    SHOW(fsetxattr(file, "user.colour", "red", 3, XATTR_CREATE));
    SHOW(lsetxattr("c1", "user.colour", "red", 3, 0));
    SHOW(lgetxattr("c1", "user.colour", buffer, 100));
    SHOW(getxattr("c0", "user.colour", NULL, 0));
    SHOW(getxattr("c0", "user.colour", buffer, 3));
    printf("%.*s\n", (int)SHOW(fgetxattr(file, "user.colour", buffer, 100)), buffer);
    const ssize_t size = flistxattr(file, buffer, sizeof buffer); // Linux may have more
    SHOW(memmem(buffer, size, "user.colour", sizeof "user.colour") != NULL);
    SHOW(listxattr("c1", NULL, 0) == size);
    SHOW(llistxattr("c0", buffer, 1));
    SHOW(setxattr("c0", "colour", "", 0, 0));
    SHOW(setxattr("c0", "", "", 0, 0));
    SHOW(setxattr("c0", "user.a", "", 0, 4));
    SHOW(setxattr("c0", "user.a", buffer, 65537, 0));
    memset(stpcpy(buffer, "user."), 'n', 251);
    buffer[256] = '\0';
    SHOW(setxattr("c0", buffer, "", 0, 0));
    buffer[255] = '\0';
    SHOW(setxattr(".", buffer, "", 0, 0) + lremovexattr(".", buffer));
    SHOW(fremovexattr(file, "user.colour"));
    SHOW(removexattr("c0", "user.colour"));
    close(file);
}

static void holes(void) {
    enum { stretch = 65536 };
    const int file = open("holes", O_RDWR | O_CREAT, 0666);
    const int writer = open("holes", O_WRONLY);
    const int reader = open("holes", O_RDONLY);
    memset(buffer, 'd', stretch);
    SHOW(pwrite(file, buffer, stretch, stretch) + pwrite(file, buffer, stretch, 2 * stretch));
    SHOW(ftruncate(file, 5 * stretch));
    SHOW(fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 2 * stretch - 1, stretch + 1));
    for (off_t offset = -stretch; offset <= 5 * stretch; offset += stretch) {
        SHOW(lseek(writer, offset, SEEK_DATA));
        SHOW(lseek(reader, offset, SEEK_HOLE));
    }
    SHOW(lseek(writer, 0, SEEK_CUR));
    SHOW(pread(reader, buffer, 2, 2 * stretch - 2) + buffer[0] + buffer[1]);
    SHOW(fstat(file, &status) + (status.st_blocks * 512 < 2 * stretch));
    SHOW(fallocate(file, FALLOC_FL_KEEP_SIZE, 0, 6 * stretch) + lseek(file, 0, SEEK_END));
    SHOW(fstat(file, &status) + (status.st_blocks * 512 >= 6 * stretch));
    SHOW(posix_fallocate(file, 6 * stretch, 1) + lseek(file, 0, SEEK_END));
    SHOW(posix_fallocate(reader, 0, 1) == EBADF);
    SHOW(fallocate(file, 0, 0, 0));
    SHOW(fallocate(file, FALLOC_FL_PUNCH_HOLE, 0, 1));
    SHOW(fallocate(file, 0, LONG_MAX, 2));
    SHOW(close(file) + close(writer) + close(reader));
}

static int lock(int file, int command, int type, off_t start, off_t length) {
    struct flock range = {.l_type = (short)type, .l_start = start, .l_len = length};
    const int result = fcntl(file, command, &range);
    if (result == 0 && (command == F_GETLK || command == F_OFD_GETLK)) {
        printf("%s %ld %ld\n",
               range.l_type == F_UNLCK   ? "free"
               : range.l_type == F_RDLCK ? "read"
                                         : "write",
               (long)range.l_start, (long)range.l_len);
    }
    return result;
}

// A lock of an open file stands in for another program's.
static void locks(void) {
    const int one = open("holes", O_RDWR);
    const int other = open("holes", O_RDWR);
    const int reader = open("holes", O_RDONLY);
    SHOW(lock(one, F_SETLK, F_WRLCK, 10, 20));
    SHOW(lock(other, F_SETLK, F_RDLCK, 20, -5));
    SHOW(lock(other, F_GETLK, F_WRLCK, 0, 0));
    SHOW(lock(one, F_OFD_GETLK, F_WRLCK, 16, 1));
    SHOW(lock(one, F_OFD_GETLK, F_RDLCK, 16, 0));
    SHOW(lock(one, F_OFD_SETLK, F_RDLCK, 0, 11));
    SHOW(lock(reader, F_SETLK, F_WRLCK, 0, 1));
    SHOW(lock(one, F_SETLK, F_WRLCK, -1, 1));
    SHOW(lock(one, F_SETLK, F_WRLCK, LONG_MAX, 2));
    SHOW(close(reader));
    SHOW(lock(one, F_OFD_SETLKW, F_WRLCK, 5, 0));
    SHOW(lock(one, F_GETLK, F_RDLCK, LONG_MAX, 1));
    SHOW(lseek(other, 4, SEEK_SET) + lockf(other, F_TLOCK, 1));
    SHOW(lockf(other, F_TLOCK, 2));
    SHOW(lockf(other, F_TEST, 2));

    SHOW(flock(other, LOCK_SH) + flock(one, LOCK_SH | LOCK_NB));
    SHOW(flock(other, LOCK_EX | LOCK_NB));
    SHOW(flock(one, LOCK_EX | LOCK_NB));
    SHOW(flock(one, 0));
    const int copy = dup(one);
    SHOW(close(one));
    SHOW(flock(other, LOCK_SH | LOCK_NB));
    SHOW(lock(other, F_OFD_GETLK, F_WRLCK, 0, 0));
    SHOW(close(copy) + flock(other, LOCK_EX) + lock(other, F_OFD_GETLK, F_WRLCK, 0, 0));

    const int unnamed = open("holes", O_RDWR);
    SHOW(unlink("holes") + lock(unnamed, F_SETLKW, F_WRLCK, 0, 0));
    SHOW(lock(other, F_OFD_SETLK, F_RDLCK, 0, 1));
    SHOW(close(dup(unnamed)) + lock(other, F_OFD_SETLK, F_RDLCK, 0, 1));
}

int main(void) {
    umask(022);
    mkdir("top", 0777);
    chdir("top");
    getcwd(top, sizeof top);
    paths();
    chains();
    directories();
    modes();
    renames();
    extended();
    holes();
    locks();
    return 0;
}
