#include "libfs/driver/world.h"

#include "libfs/driver/waiter.h"

namespace driver::world {

Microseconds now() {
    return l4::system_clock();
}

void pause(Microseconds time) {
    task::note_progress();
    sleep(time);
}

void report(std::string_view text) {
    task::report(text);
}

void log(std::string_view text) {
    task::log(text);
}

} // namespace driver::world
