// Touches a mapping of bytes that are gone.
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

// With an argument it leaves by _exit instead, with a change in a copied page.
int main(int argc, char** argv) {
    if (argc > 1) {
        *(char*)mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, open(argv[1], O_RDWR), 0) = 'j';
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
