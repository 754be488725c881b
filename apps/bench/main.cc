// The guest's half of `baklava bench`; measure/ has the host's.
//
//     bench echo                       serves the far side of the ipc suite
//     bench ipc|recovery CASE...
//     bench direct|proxied FILE CASE...
//     bench table STEP...              runs the other apps of a PC in turn: see turns.h
//
// A CASE is the four words OPERATION MODE BYTES SAMPLES. The output is the clock's ticks in a
// millisecond, then the median ticks of each case, a line each.
#include <cstdio>
#include <cstdlib>

#include "apps/bench/bench.h"
#include "apps/bench/turns.h"

namespace {

constexpr std::size_t case_words = 4;

template <typename Measure>
void run(std::span<char*> words, bool for_table, Measure measure) {
    bench::require(words.size() % case_words == 0, "a case is OPERATION MODE BYTES SAMPLES");
    if (!for_table) {
        std::printf("%lu\n", bench::ticks_per_millisecond());
    }
    for (; !words.empty(); words = words.subspan(case_words)) {
        const bench::Case wanted{words[0], words[1], std::strtoul(words[2], nullptr, 10),
                                 std::strtoul(words[3], nullptr, 10)};
        bench::require(wanted.samples != 0, "a case needs at least one sample");
        const bench::Ticks result = measure(wanted);
        if (for_table) {
            hand_in(result);
        } else {
            std::printf("%lu\n", result);
        }
    }
}

} // namespace

int main(int count, char** values) {
    const std::span arguments(values, static_cast<std::size_t>(count));
    const std::string_view command = count > 1 ? arguments[1] : "";
    if (command == "echo") {
        bench::serve_echo();
    } else if (command == "table") {
        bench::keep_table(arguments.subspan(2));
    } else if (command == "ipc") {
        run(arguments.subspan(2), wait_for_turn(), bench::measure_ipc);
    } else if (command == "recovery") {
        run(arguments.subspan(2), false, bench::measure_recovery);
    } else if ((command == "direct" || command == "proxied") && count > 2) {
        const bool for_table = wait_for_turn();
        bench::TestFile file(arguments[2], command == "direct");
        run(arguments.subspan(3), for_table,
            [&](const bench::Case& wanted) { return file.measure(wanted); });
    } else {
        bench::fail("usage: bench echo | ipc|recovery CASE... | direct|proxied FILE CASE... | "
                    "table STEP...");
    }
}
