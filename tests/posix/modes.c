// Tries to change the mode of each file named, and says what came of it and what access() thinks.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char* outcome(int result) {
    return result == 0 ? "ok" : strerror(errno);
}

static void show(const char* path, int result) {
    printf("%s, ", outcome(result));
    struct stat status = {0};
    stat(path, &status);
    printf("%o, %s\n", (unsigned)status.st_mode & 07777, outcome(access(path, W_OK)));
}

int main(int argc, char** argv) {
    for (int i = 1; i < argc; ++i) {
        const char* path = argv[i];
        show(path, chmod(path, 0444));
        const int reader = open(path, O_RDONLY);
        show(path, fchmod(reader, 0644));
        show(path, chmod(path, 0600));
        show(path, fchmod(reader, 0444));
        close(reader);
    }
    return 0;
}
