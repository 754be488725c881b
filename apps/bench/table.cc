// Runs the benchmarks of a PC in turn, and shows their results. turns.cc is the benchmarks' side,
// and measure/baklava_measure/standalone.py lays the screens out.
#include <l4/ipc.h>
#include <task/console.h>
#include <task/stack.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>

#include "apps/bench/bench.h"

namespace bench {
namespace {

constexpr std::size_t cell_width = 13;
constexpr char end_of_input = 0x04;

using Results = std::map<std::string, std::string, std::less<>>; // by "APP CASE-NUMBER"

std::string with_commas(Ticks value) {
    std::string digits = std::to_string(value);
    for (std::size_t end = digits.size(); end > 3; end -= 3) {
        digits.insert(end - 3, ",");
    }
    return digits;
}

// The receive fails when the app ends, whether it has handed in everything or not.
void run(const std::string& app, Results& results) {
    const auto thread = task::find(app);
    for (std::size_t number = 0; thread;) {
        const l4::Tag tag = l4::receive(*thread);
        if (tag.failed()) {
            return;
        }
        if (tag.untyped() == 1) {
            const Ticks ticks = l4::utcb().mr[1];
            results[app + " " + std::to_string(number++)] = with_commas(ticks);
        }
        l4::utcb().mr[0] = l4::Tag::make(0).raw;
        l4::reply(*thread);
    }
}

std::string filled(std::string screen, const Results& results) {
    for (std::size_t start = 0; (start = screen.find('{', start)) != std::string::npos;) {
        const std::size_t end = screen.find('}', start);
        require(end != std::string::npos, "a cell is {APP CASE-NUMBER}");
        const auto result = results.find(screen.substr(start + 1, end - start - 1));
        std::string cell = result != results.end() ? result->second : "failed";
        cell.insert(0, cell.size() < cell_width ? cell_width - cell.size() : 1, ' ');
        screen.replace(start, end + 1 - start, cell);
    }
    return screen;
}

void show(std::string_view text) {
    require(task::console::write(task::console::Stream::output, text).has_value(), "no console");
}

bool wants_more() {
    for (char key = 0; task::console::read(std::as_writable_bytes(std::span(&key, 1))) == 1U;) {
        if (key == '\r' || key == '\n') {
            return true;
        }
        if (key == 'q' || key == end_of_input) {
            break;
        }
    }
    return false;
}

} // namespace

void keep_table(std::span<char*> steps) {
    Results results;
    std::vector<std::string> screens;
    for (; steps.size() >= 2; steps = steps.subspan(2)) {
        const std::string_view step = steps[0];
        if (step == "run") {
            show(std::string("measuring ") + steps[1] + "\n");
            run(steps[1], results);
        } else {
            require(step == "show", "a step is run APP or show SCREEN");
            show(screens.emplace_back(filled(steps[1], results)));
        }
    }
    require(steps.empty() && !screens.empty(), "the table needs steps, and a screen to show");

    // The screen has no scroll-back, and powering off would blank it.
    for (std::size_t next = 0;; next = (next + 1) % screens.size()) {
        show("Done. Enter shows screen " + std::to_string(next + 1) + " of " +
             std::to_string(screens.size()) + " again; q switches off.\n");
        if (!wants_more()) {
            break;
        }
        show(screens[next]);
    }
    static_cast<void>(task::power_off());
    fail("may not switch off");
}

} // namespace bench
