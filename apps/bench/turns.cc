// A benchmark calls the table: with no words for its turn, then with one for each result. The table
// receives from one benchmark at a time, so the others wait in the kernel and disturb nothing.
#include "apps/bench/turns.h"

#include <l4/ipc.h>
#include <task/stack.h>

#include <cstdlib>

namespace {

l4::ThreadId table;

void call_table(unsigned words, l4::Word value) {
    l4::utcb().mr[0] = l4::Tag::make(0, words).raw;
    l4::utcb().mr[1] = value;
    if (l4::call(table).failed()) {
        std::exit(EXIT_FAILURE);
    }
}

} // namespace

bool wait_for_turn() {
    const auto found = task::find("table");
    if (found) {
        table = *found;
        call_table(0, 0);
    }
    return found.has_value();
}

void hand_in(std::uint64_t ticks) {
    call_table(1, ticks);
}
