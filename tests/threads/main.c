#include "tests/threads/common.h"

int main(int argc, char** argv) {
    if (argc > 1) {
        return strcmp(argv[1], "clocks") == 0 ? (check_clocks(), 0) : misbehave(argv[1]);
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    check_locks();
    check_libraries();
    check_signals();
    check_lifetimes();
    return 1;
}
