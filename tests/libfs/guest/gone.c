// Touches a mapping of bytes that are gone.
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

int main(void) {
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
