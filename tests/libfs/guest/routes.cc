// Routes to the file of patchwork.cc, straight or through layers that shift it or pass it on.
#include <task/task.h>

#include "tests/libfs/guest/harness.h"
#include "tests/libfs/guest/patchwork.h"

using namespace harness;
using namespace patchwork;
using fs::Error;
using fs::Handle;
using fs::Offset;
using protocol::right_read;
using protocol::right_write;

namespace {

// Where a block of the patchwork starts in the root.
Offset start_of(std::size_t index) {
    return index * block - (file_size - must(root().attributes()).size);
}

Handle fresh() {
    return must(Handle::connect(0));
}

bool is_in(const fs::Route& route, std::string_view server) {
    return route.target.server == must(task::find(server)).raw;
}

fs::Result<std::size_t> read_by(const fs::Route& route) {
    std::byte byte{};
    return fs::read_from(route.target, route.start, {&byte, 1}, fs::Mode::string);
}

std::vector<std::byte> block_in(Handle& file, std::size_t index) {
    std::vector<std::byte> bytes(block, std::byte{1});
    must(file.read_all(start_of(index), bytes));
    return bytes;
}

} // namespace

CASE(each_range_is_routed_a_hole_with_the_base_or_the_end) {
    Handle file = fresh();
    expect(is_in(must(file.route(right_read, start_of(4))), "first"));
    expect(is_in(must(file.route(right_read, start_of(5))), "second"));
    const fs::Route hole = must(file.route(right_read, start_of(6) + 5));
    expect(hole.hole && hole.start == start_of(6) && hole.end == start_of(7));
    expect(hole.target == file.base());
    const fs::Route own = must(file.route(right_read, start_of(7)));
    expect(!own.hole && is_in(own, "patchwork") && own.end == start_of(8));
    expect(!must(file.route(right_write, start_of(6))).hole);
    expect(must(file.route(right_read, start_of(blocks))).empty());
}

CASE(every_mode_reads_what_was_written) {
    std::vector<std::byte> expected(start_of(blocks));
    Handle writer = fresh();
    for (std::size_t index = 1; index < blocks; ++index) {
        if (place_of(index) != Place::hole) {
            const auto bytes = pattern(block, index);
            must(writer.write_all(start_of(index), bytes));
            std::ranges::copy(bytes, &expected[start_of(index)]);
        }
    }
    for (const auto mode : {fs::Mode::automatic, fs::Mode::string, fs::Mode::registers,
                            fs::Mode::fpage, fs::Mode::window, fs::Mode::mapped, fs::Mode::ring}) {
        std::vector<std::byte> bytes(expected.size() + 1, std::byte{1});
        bytes.resize(must(fresh().read(0, bytes, mode)));
        expect(bytes == expected);
    }
}

CASE(a_hole_that_another_fills_is_never_stale) {
    Handle reader = fresh();
    expect(block_in(reader, 10) == std::vector<std::byte>(block));
    must(fresh().write_all(start_of(10), pattern(block)));
    expect(block_in(reader, 10) == pattern(block));
}

CASE(a_handle_keeps_several_routes_to_different_servers) {
    Handle file = fresh();
    const std::array<std::size_t, 4> indices{12, 13, 16, 17};
    const Offset origin = start_of(blocks) - file_size;
    std::uint64_t requests = 0;
    std::vector<std::byte> bytes(block);
    for (int round = 0; round < 20; ++round) { // enough for each to be mapped
        for (const std::size_t index : indices) {
            must(file.read_all(origin + index * block, bytes));
            expect(bytes == pattern(block, index));
        }
        requests = round == 0 ? statistics("patchwork").requests : requests;
    }
    expect(statistics("patchwork").requests == requests);
}

CASE(the_oldest_route_goes_at_the_limit) {
    Handle file = fresh();
    std::vector<fs::Route> routes;
    for (std::size_t index = 4; routes.size() <= protocol::max_routes; ++index) {
        if (place_of(index) <= Place::second) {
            routes.push_back(must(file.route(right_read, start_of(index))));
        }
    }
    refused(read_by(routes.front()), Error::bad_capability);
    must(read_by(routes.back()));
    expect(block_in(file, 4) == pattern(block, 4));
}

CASE(revoking_a_range_spares_the_other_routes) {
    Handle file = fresh();
    const fs::Route before = must(file.route(right_read, start_of(20)));
    const fs::Route punched = must(file.route(right_read, start_of(21)));
    const fs::Route written = must(file.route(right_write, start_of(21)));
    must(fresh().ask(fs::call::Punch{.offset = start_of(21), .length = block}));
    refused(read_by(punched), Error::bad_capability);
    refused(read_by(written), Error::bad_capability);
    must(read_by(before));
    expect(block_in(file, 21) == std::vector<std::byte>(block));
    must(file.write_all(start_of(21), pattern(block)));
    expect(block_in(file, 21) == pattern(block));
}

CASE(no_route_takes_a_relayed_call) {
    Handle file = fresh();
    for (const auto right : {right_read, right_write}) {
        Handle route(must(file.route(right, start_of(24))).target);
        refused(route.ask(fs::call::Seek{}), Error::access_denied);
        refused(route.ask(fs::call::Lock{}), Error::access_denied);
        static_cast<void>(route.release());
    }
}
