// The guest's half of `baklava bench`; measure/ has the host's.
//
//     bench echo                       serves the far side of the ipc suite
//     bench ipc|recovery CASE...
//     bench direct|proxied FILE CASE...
//     bench survey FOLDER SIZE         looks at a user's stack: see survey.cc
//     bench any PATH SIZE DATA CASE... measures that stack, with what the survey has found
//     bench table STEP...              runs the other apps of a PC in turn: see turns.h
//
// A CASE is the four words OPERATION MODE BYTES SAMPLES. The output is the clock's ticks in a
// millisecond, then a line for each case: its Figure, or with `any` perhaps "!" and why it has
// none.
#include <cstdio>
#include <cstdlib>

#include "apps/bench/portable/parents.h"
#include "apps/bench/test_file.h"
#include "apps/bench/turns.h"

namespace {

using bench::TestFile;

constexpr std::size_t case_words = 4;
constexpr std::size_t file_size = std::size_t{16} << 20;

std::size_t number(const char* word) {
    return std::strtoul(word, nullptr, 10);
}

template <typename Measure>
void run(std::span<char*> words, bool for_table, Measure measure) {
    bench::require(words.size() % case_words == 0, "a case is OPERATION MODE BYTES SAMPLES");
    if (!for_table) {
        std::printf("%lu\n", bench::ticks_per_millisecond());
    }
    for (; !words.empty(); words = words.subspan(case_words)) {
        const bench::Case wanted{words[0], words[1], number(words[2]), number(words[3])};
        bench::require(wanted.samples != 0, "a case needs at least one sample");
        const bench::Outcome<Figure> result = measure(wanted);
        if (!result) {
            std::printf("! %s\n", result.error().c_str());
        } else if (for_table) {
            hand_in(result->ticks);
        } else {
            print_figure(*result);
        }
    }
}

void open_or_fail(TestFile& file, const char* path, std::size_t step) {
    if (const auto opened = file.open(path, step); !opened) {
        bench::fail(opened.error().c_str());
    }
}

void run_on_ours(const char* path, bool direct, std::span<char*> cases) {
    const bool for_table = wait_for_turn();
    TestFile file(file_size, TestFile::Data::any_bytes);
    open_or_fail(file, path, file_size);
    run(cases, for_table,
        [&](const bench::Case& wanted) { return bench::measure_transfer(file, wanted, direct); });
}

void run_on_any(char* path, std::size_t size, std::string_view data, std::span<char*> cases) {
    using enum TestFile::Data;
    const TestFile::Data written = data == "digits" ? digits : any_bytes;
    TestFile file(size, data == "its-own" ? its_own : written);
    make_parents(path);
    open_or_fail(file, path, bench::any_stack_step);
    run(cases, false,
        [&](const bench::Case& wanted) { return bench::measure_any_transfer(file, wanted); });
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
        run_on_ours(arguments[2], command == "direct", arguments.subspan(3));
    } else if (command == "survey" && count == 4) {
        bench::survey(arguments[2], number(arguments[3]));
    } else if (command == "any" && count > 4) {
        run_on_any(arguments[2], number(arguments[3]), arguments[4], arguments.subspan(5));
    } else {
        bench::fail("usage: bench echo | ipc|recovery CASE... | direct|proxied FILE CASE... | "
                    "survey FOLDER SIZE | any PATH SIZE DATA CASE... | table STEP...");
    }
}
