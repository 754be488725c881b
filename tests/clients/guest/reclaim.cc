// Tasks that die with their hands full, and the proof that nothing stays behind.
#include <task/memory.h>
#include <task/task.h>

#include <cstdio>

#include "tests/clients/guest/roles.h"

namespace clients {
namespace {

using Readings = std::vector<std::pair<std::string, Word>>;

constexpr std::size_t held_size = 5 * l4::page_size;

void take_readings(Readings& readings, const std::vector<task::ServerInfo>& servers) {
    task::sleep(100'000'000); // for death notices
    readings.resize(2 * servers.size() + 3);
    auto reading = readings.begin();
    for (const task::ServerInfo& server : servers) {
        const protocol::Statistics now = statistics(server.name);
        *reading++ = {server.name + " heap", now.heap_bytes};
        *reading++ = {server.name + " shares", now.shares};
    }
    const task::MemoryUsage usage = must(task::memory_usage());
    *reading++ = {"root heap", usage.root_heap};
    *reading++ = {"free memory", usage.free};
    *reading++ = {"kernel pages", task::kernel_pages_in_use().value_or(0)};
}

// Half of them exit, and half are ended as they wait.
void run_rounds(Word count) {
    for (Word round = 0; round < count; ++round) {
        task::Child child = must(spawn({"hold", places[round % places.size()]}));
        l4::receive({child.id().raw});
        if (round % 2 == 0) {
            l4::reply({child.id().raw});
            expect(must(child.wait()).status == 0);
        }
    }
}

} // namespace

ROLE("hold", hold_everything) {
    const std::string place = arguments()[1];
    const Handle folder = must(root().open(place, fs::read_rights)).handle;
    Handle file = must(folder.open("held", fs::all_rights)).handle;
    const std::vector<std::byte> expected = pattern(held_size);
    std::vector<std::byte> found(held_size);
    for (const fs::Mode mode : {fs::Mode::mapped, fs::Mode::window, fs::Mode::ring}) {
        must(file.read_all(0, found, mode));
        expect(found == expected);
        must(file.attributes());
    }
    const FileId route = must(file.route(protocol::right_read, 0)).target;
    const std::array<fs::Extent, 2> extents{{{100, 1}, {0, 1}}};
    must(fs::delegate(route, task::self(), protocol::right_read, 0, extents));
    must(fs::delegate(file.base(), {must(task::find("worker")).raw}, fs::read_rights));
    const auto [read_end, write_end] = must(keeper().make_pipe());
    must(keeper().write_pipe(write_end, expected));
    must(keeper().look(read_end, true));
    must(keeper().take_position(must(keeper().make_position(0, 0)), 1));
    l4::call(must(task::find("shell")), l4::Registers{});
    std::_Exit(0);
}

// The first rounds fill caches and free lists, so the readings start after them.
ROLE("reclaim", all_comes_back) {
    for (const std::string_view place : places) {
        must(create(std::string(place) + "/held", held_size).flush());
    }
    const auto servers = must(task::servers());
    Readings before;
    Readings after;
    expect_work();
    run_rounds(4 * places.size());
    take_readings(after, servers);
    take_readings(before, servers);
    run_rounds(number_argument(1));
    take_readings(after, servers);
    for (std::size_t index = 0; index < before.size(); ++index) {
        std::printf("%s: %lu %lu\n", before[index].first.c_str(), before[index].second,
                    after[index].second);
    }
    expect_work();
}

} // namespace clients
