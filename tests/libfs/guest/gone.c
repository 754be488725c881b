// Touches a mapping of bytes that are gone.
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

// With a file's name it locks that instead, stores in its last page, and leaves by _exit. With a
// further argument it crashes at that point.
int main(int argc, char** argv) {
    if (argc > 1) {
        const int file = open(argv[1], O_RDWR);
        volatile char* last = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        last[argc] = lockf(file, F_TLOCK, 0) == 0 ? 'r' : '?';
        if (argc > 2) {
            __builtin_trap();
        }
        _exit(0);
    }
    enum { size = 1 << 16 };
    const int descriptor = open("/gone", O_RDWR | O_CREAT, 0666);
    const int grown = ftruncate(descriptor, size);
    volatile char* bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    bytes[0] = 'a';
    bytes[size / 2] = 'b';
    const int cut = ftruncate(descriptor, 4096);
    printf("%d %d %c\n", grown, cut, bytes[0]);
    fflush(stdout);
    return bytes[size / 2];
}
