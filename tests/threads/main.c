#include "tests/threads/common.h"

int main(int argc, char** argv) {
    if (argc == 1) {
        setvbuf(stdout, NULL, _IOLBF, 0);
        check_locks();
        check_libraries();
        check_signals();
        check_lifetimes();
        return 1;
    }
    if (strcmp(argv[1], "clocks") == 0) {
        check_clocks();
    } else if (strcmp(argv[1], "waits") == 0) {
        check_waits(argv[0]);
    } else {
        return strcmp(argv[1], "child") == 0 ? be_child() : misbehave(argv[1]);
    }
    return 0;
}
