// Meets SIGINT and SIGTERM as its argument says, or prints the variable that this names.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile sig_atomic_t caught;

static void note(int number) {
    caught = number;
}

int main(int argc, char** argv) {
    const char* manner = argv[argc - 1];
    if (strcmp(manner, "catch") == 0 || strcmp(manner, "ignore") == 0) {
        signal(SIGINT, manner[0] == 'c' ? note : SIG_IGN);
        signal(SIGTERM, manner[0] == 'c' ? note : SIG_IGN);
    } else if (strcmp(manner, "flood") == 0) {
        for (;;) {
            puts("y");
        }
    } else if (strcmp(manner, "spin") != 0) {
        const char* value = getenv(manner);
        return puts(value != NULL ? value : "unset") < 0;
    }
    puts("ready");
    fflush(stdout);
    while (caught == 0) {
    }
    puts("caught");
    return 0;
}
