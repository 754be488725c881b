// Shows what a program inherits from the shell, copies its input, and exits as its first argument
// says.
#include <baklava.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char** argv) {
    if (strcmp(argv[1], "crash") == 0) {
        *(volatile char*)argv[argc] = 0;
    }
    printf("in %s by %s:", getcwd(NULL, 0), baklava_transfer());
    for (int index = 0; index < argc; ++index) {
        printf(" [%s]", argv[index]);
    }
    puts(isatty(STDIN_FILENO) ? " typed" : "");
    for (int byte = 0; (byte = getchar()) != EOF;) {
        putchar(byte);
    }
    fflush(stdout);
    fputs("done\n", stderr);
    return atoi(argv[1]);
}
