// The only program that Linux starts. It follows /script, which has a command a line:
//
//     load MODULE [OPTION]
//     fill DEVICE IMAGE
//     await FILE
//     set FILE WORD
//     run PROGRAM ARGUMENT...
//     vfat|ext4|tmpfs|fuse DEVICE PROGRAM ARGUMENT...
//
// `fill` copies IMAGE to a blank ramdisk. The last mounts DEVICE, and runs PROGRAM with the volume
// as its root, so that its paths are those that it has on Baklava. `fuse` is a layer over vfat.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

enum { max_words = 256 };

// QEMU ends when the machine restarts.
static _Noreturn void stop(void) {
    tcdrain(STDOUT_FILENO);
    reboot(RB_AUTOBOOT);
    _exit(EXIT_FAILURE);
}

static void require(bool holds, const char* step) {
    if (!holds) {
        perror(step);
        stop();
    }
}

static void load_module(const char* path, const char* option) {
    const int file = open(path, O_RDONLY);
    require(file >= 0 && syscall(SYS_finit_module, file, option ? option : "", 0) == 0, path);
    close(file);
}

// IMAGE leaves out what is blank. It is a series of pages, each after its offset.
static void fill_device(const char* device, const char* image) {
    const int source = open(image, O_RDONLY);
    const int target = open(device, O_WRONLY);
    struct {
        off_t offset;
        char bytes[4096];
    } page;
    ssize_t count = 0;
    while ((count = read(source, &page, sizeof page)) == sizeof page) {
        require(pwrite(target, page.bytes, sizeof page.bytes, page.offset) == sizeof page.bytes,
                device);
    }
    require(count == 0 && close(target) == 0 && close(source) == 0, device);
}

static void await_file(const char* path) {
    for (int tries = 0; access(path, F_OK) != 0; ++tries) {
        require(tries < 6000 && usleep(10000) == 0, path);
    }
}

static void set(const char* path, const char* word) {
    const int file = open(path, O_WRONLY);
    require(file >= 0 && write(file, word, strlen(word)) > 0 && close(file) == 0, path);
}

static void run(const char* root, char** arguments) {
    const pid_t child = fork();
    require(child >= 0, "fork");
    if (child == 0) {
        const int program = open(arguments[0], O_RDONLY | O_CLOEXEC);
        require(program >= 0 && chroot(root) == 0 && chdir("/") == 0, root);
        fexecve(program, arguments, environ);
        require(false, arguments[0]);
    }
    int status = 0;
    require(waitpid(child, &status, 0) == child, "wait");
    if (status != 0) {
        fprintf(stderr, "%s ended with wait status %#x\n", arguments[0], status);
        stop();
    }
}

static void measure(const char* type, const char* device, char** command) {
    const bool through_fuse = strcmp(type, "fuse") == 0;
    require(mount(device, "/volume", through_fuse ? "vfat" : type, MS_NOATIME, "") == 0, "mount");
    if (through_fuse) {
        // It returns once it has mounted. One thread suits one processor best.
        run("/", (char*[]){"/passthrough", "/volume", "-s", "-o", "noatime", "/fuse", NULL});
    }
    run(through_fuse ? "/fuse" : "/volume", command);
    if (through_fuse) {
        require(umount("/fuse") == 0 && wait(NULL) > 0, "unmount FUSE");
    }
    require(umount("/volume") == 0, "unmount");
}

int main(void) {
    require(mount("devices", "/dev", "devtmpfs", 0, "") == 0, "/dev");
    require(mount("system", "/sys", "sysfs", 0, "") == 0, "/sys");
    FILE* script = fopen("/script", "r");
    require(script != NULL, "/script");
    char* line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, script) > 0;) {
        char* words[max_words + 1] = {strtok(line, " \n")};
        for (int count = 1; count < max_words; ++count) {
            words[count] = strtok(NULL, " \n");
        }
        if (strcmp(words[0], "load") == 0) {
            load_module(words[1], words[2]);
        } else if (strcmp(words[0], "fill") == 0) {
            fill_device(words[1], words[2]);
        } else if (strcmp(words[0], "await") == 0) {
            await_file(words[1]);
        } else if (strcmp(words[0], "set") == 0) {
            set(words[1], words[2]);
        } else if (strcmp(words[0], "run") == 0) {
            run("/", words + 1);
        } else {
            measure(words[0], words[1], words + 2);
        }
    }
    puts("the script is done");
    fflush(stdout);
    stop();
}
