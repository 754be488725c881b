// Copies a line, has mortal.cc end the top of the stack, and copies another.
#include <stdio.h>
#include <sys/stat.h>

static int copy_line(void) {
    char line[16];
    return fgets(line, sizeof line, stdin) != NULL && fputs(line, stdout) >= 0 &&
           fflush(stdout) == 0;
}

int main(int argc, char** argv) {
    setvbuf(stdin, NULL, _IONBF, 0);
    return argc == 2 && copy_line() && mkdir(argv[1], 0777) == 0 && copy_line() ? 0 : 1;
}
