// The layer that the argument names ends, and with it all that was derived through it.
#include <task/task.h>

#include "tests/libfs/guest/harness.h"

using namespace harness;

CASE(a_route_ends_with_any_layer_that_it_came_through) {
    fs::Handle file = create("file", 100);
    const fs::FileId route = must(file.route(protocol::right_read, 0)).target;
    std::array<std::byte, 1> byte{};
    must(fs::read_from(route, 0, byte, fs::Mode::string));
    must(task::kill(task::id_of(must(task::find(arguments()[0])).raw)));
    task::sleep(20'000'000);
    refused(fs::read_from(route, 0, byte, fs::Mode::string), fs::Error::bad_capability);
    expect(!file.read(0, byte));
}
