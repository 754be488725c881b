// Runs on a partition, on a cache, on the ramdisk `disk`, whose statistics show what was written.
#include <protocol/server.h>
#include <task/task.h>

#include "tests/libfs/guest/harness.h"

using namespace harness;
using fs::Error;

namespace {

constexpr fs::Extent sector{4096, 512};

std::uint64_t bytes_at_disk() {
    const task::ServerInfo disk = must(task::servers()).front();
    std::uint64_t bytes = 0;
    for (const auto& mode : must(protocol::Inspect::Client{disk.thread}.statistics()).modes) {
        bytes += mode.bytes;
    }
    return bytes;
}

fs::Handle another_handle(fs::Rights rights = fs::all_rights) {
    return fs::Handle(must(fs::delegate(root().base(), task::self(), rights)));
}

} // namespace

CASE(a_pinned_sector_stays_and_its_neighbours_go) {
    const std::uint64_t before = bytes_at_disk();
    must(root().pin(sector));
    must(root().write_all(0, pattern(8192)));
    refused(root().flush(), Error::busy);
    expect(bytes_at_disk() - before == 8192 - sector.length);
    must(root().unpin(sector));
    must(root().flush());
    expect(bytes_at_disk() - before == 8192);
}

CASE(pins_belong_to_a_capability_and_end_with_it) {
    fs::Handle holder = another_handle();
    must(holder.pin(sector));
    must(holder.pin(sector));
    must(holder.unpin(sector));
    must(root().write_all(sector.offset, pattern(sector.length)));
    refused(root().unpin(sector), Error::not_found);
    refused(root().flush(), Error::busy);
    must(holder.close());
    must(root().flush());
}

CASE(pins_are_bounded_and_need_more_than_a_route) {
    const fs::Handle holder = another_handle();
    refused(holder.pin({0, 0}), Error::invalid_argument);
    refused(holder.pin({must(root().attributes()).size, 1}), Error::out_of_range);
    refused(holder.pin({1, ~fs::Offset{0}}), Error::out_of_range);
    for (unsigned count = 0; count < protocol::max_pins; ++count) {
        must(holder.pin(sector));
    }
    refused(holder.pin(sector), Error::no_space);
    refused(another_handle(fs::read_rights).pin(sector), Error::access_denied);
    fs::Handle route(must(root().route(protocol::right_write, 0)).target);
    refused(route.pin(sector), Error::access_denied);
    static_cast<void>(route.release());
}

CASE(an_idle_cache_writes_back_each_time) {
    for (int round = 0; round < 2; ++round) {
        const std::uint64_t before = bytes_at_disk();
        must(root().write_all(0, pattern(512)));
        for (int wait = 0; wait < 100 && bytes_at_disk() == before; ++wait) {
            task::sleep(100'000'000);
        }
        expect(bytes_at_disk() - before == 512);
    }
}

CASE(the_pins_of_a_layer_end_with_it) {
    must(root().pin(sector));
    must(root().write_all(sector.offset, pattern(sector.length)));
    const std::uint64_t before = bytes_at_disk();
    must(task::kill(task::id_of(must(task::find("partition")).raw)));
    for (int wait = 0; wait < 100 && bytes_at_disk() == before; ++wait) {
        task::sleep(100'000'000);
    }
    expect(bytes_at_disk() - before == sector.length);
    // No data was lost, but the holder must hear that its order of writes may have been.
    refused(root().write_all(0, pattern(1)), Error::input_output);
    must(root().write_all(0, pattern(1)));
}
