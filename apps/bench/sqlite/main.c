//     speedtest1 OPTION... DATABASE NAME
//
// Times the whole of SQLite's own speedtest1, whose main() the build renames. The output is the
// line `ticks_per_ms N`, the line `NAME TICKS`, and then all that speedtest1 printed. That waits in
// memory, so that neither system's console is measured.
#include <stdio.h>

#include "apps/bench/portable/clock.h"
#include "apps/bench/portable/failure.h"

const char program_name[] = "speedtest1";
const char* current_case = "all";

int speedtest1_main(int count, char** arguments);

int main(int count, char** arguments) {
    static char printed[1 << 14];
    FILE* const console = stdout;
    FILE* const memory = fmemopen(printed, sizeof printed - 1, "w");
    require(memory != NULL && count > 2, "speedtest1 OPTION... DATABASE NAME");
    stdout = memory;
    MARK(mark_discard);
    const Ticks start = start_timing();
    const int status = speedtest1_main(count - 1, arguments);
    const Ticks duration = ticks_since(start);
    MARK(mark_result);
    stdout = console;
    require(fclose(memory) == 0 && status == 0, "it failed");
    printf("ticks_per_ms %lu\n", ticks_per_millisecond());
    printf("%s %lu\n%s", arguments[count - 1], duration, printed);
    return 0;
}
