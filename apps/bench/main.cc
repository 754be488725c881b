// The guest's half of `baklava bench`; measure/ has the host's.
//
//     bench echo                       serves the far side of the ipc suite
//     bench ipc CASE...
//     bench direct|proxied FILE CASE...
//
// A CASE is the four words OPERATION MODE BYTES SAMPLES. The output is the clock's ticks in a
// millisecond, then the median ticks of each case, a line each.
#include <cstdio>
#include <cstdlib>

#include "apps/bench/bench.h"

namespace {

constexpr std::size_t case_words = 4;

template <typename Measure>
void run(std::span<char*> words, Measure measure) {
    bench::require(words.size() % case_words == 0, "a case is OPERATION MODE BYTES SAMPLES");
    std::printf("%lu\n", bench::ticks_per_millisecond());
    for (; !words.empty(); words = words.subspan(case_words)) {
        const bench::Case wanted{words[0], words[1], std::strtoul(words[2], nullptr, 10),
                                 std::strtoul(words[3], nullptr, 10)};
        bench::require(wanted.samples != 0, "a case needs at least one sample");
        std::printf("%lu\n", measure(wanted));
    }
}

} // namespace

int main(int count, char** values) {
    const std::span arguments(values, static_cast<std::size_t>(count));
    const std::string_view command = count > 1 ? arguments[1] : "";
    if (command == "echo") {
        bench::serve_echo();
    } else if (command == "ipc") {
        run(arguments.subspan(2), bench::measure_ipc);
    } else if ((command == "direct" || command == "proxied") && count > 2) {
        bench::TestFile file(arguments[2], command == "direct");
        run(arguments.subspan(3), [&](const bench::Case& wanted) { return file.measure(wanted); });
    } else {
        bench::fail("usage: bench echo | ipc CASE... | direct|proxied FILE CASE...");
    }
}
