// The rest of what libstdc++.a and the unwinder expect of glibc, where newlib differs.
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void* __dso_handle;

FILE* glibc_stdin;
FILE* glibc_stdout;
FILE* glibc_stderr;

static void find_streams(void) {
    glibc_stdin = stdin;
    glibc_stdout = stdout;
    glibc_stderr = stderr;
}

// Before the constructor of std::cout, whose priority is higher than any that a program may use.
__attribute__((used, section(".init_array.00001"))) static void (*const first)(void) = find_streams;

struct FoundObject {
    unsigned long long flags;
    void* start;
    void* end;
    void* link_map;
    const void* unwind_index;
};

// The program is the only object.
int glibc__dl_find_object(const void* address, struct FoundObject* found) {
    extern char __executable_start[], _end[], __GNU_EH_FRAME_HDR[];
    *found = (struct FoundObject){0, __executable_start, _end, NULL, __GNU_EH_FRAME_HDR};
    return (const char*)address >= __executable_start && (const char*)address < _end ? 0 : -1;
}

void glibc___assert_fail(const char* claim, const char* file, int line, const char* function) {
    __assert_func(file, line, function, claim);
}

// clang-format off
int* glibc___errno_location(void) { return &errno; }
FILE* glibc_fopen64(const char* path, const char* mode) { return fopen(path, mode); }
off_t glibc_lseek64(int descriptor, off_t offset, int whence) { return lseek(descriptor, offset, whence); }
int glibc_fseeko64(FILE* stream, off_t offset, int whence) { return fseeko(stream, offset, whence); }
off_t glibc_ftello64(FILE* stream) { return ftello(stream); }
unsigned long glibc___isoc23_strtoul(const char* text, char** end, int base) { return strtoul(text, end, base); }

// std::random_device alone opens a file, to read it.
int glibc_open(const char* path) { return open(path, O_RDONLY); }

// A stream asks these how much is ready to be read, if ioctl can't tell. "Unknown" is an answer.
int glibc_poll(void) { return 0; }
int glibc_fstat(void) { return -1; }
int glibc_fstat64(void) { return -1; }
// clang-format on
