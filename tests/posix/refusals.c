// Asks the working directory's volume to store what only some can, and says what came of it.
#define _GNU_SOURCE
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#include "show.h"

#define STEP(name, call) show(name, (long)(call))

int main(void) {
    static char value[65536];
    struct stat status = {0};
    put("other", "");
    const int file = open("file", O_RDWR | O_CREAT, 0600);
    STEP("symlink", symlink("file", "link"));
    STEP("symlink over a file", symlink("file", "other"));
    STEP("link", link("file", "hard"));
    STEP("mknod", mknod("device", S_IFBLK | 0660, makedev(259, 70000)));
    STEP("chown", chown("file", 100000, 200000));
    STEP("chown to root", chown("other", 0, 0));
    STEP("chmod", chmod("file", 04750));
    STEP("setxattr", setxattr("file", "user.large", value, sizeof value, 0));
    STEP("getxattr", getxattr("file", "user.large", value, sizeof value));
    STEP("listxattr", listxattr("file", NULL, 0));
    STEP("fallocate", fallocate(file, 0, 0, 8192));
    STEP("punch", fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, 8192));
    STEP("first hole", lseek(file, 0, SEEK_HOLE));
    STEP("exchange", renameat2(AT_FDCWD, "other", AT_FDCWD, "other2", RENAME_NOREPLACE) +
                         mkdir("other", 0777) +
                         renameat2(AT_FDCWD, "other", AT_FDCWD, "other2", RENAME_EXCHANGE));
    STEP("flock", flock(file, LOCK_EX));
    STEP("owner and group", fstat(file, &status) + status.st_uid + status.st_gid);
    return 0;
}
