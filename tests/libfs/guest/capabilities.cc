// What holds, beyond all that apps/conform checks, on a stack whose routes end at the ramdisk.
#include <task/task.h>

#include "tests/libfs/guest/harness.h"

using namespace harness;
using fs::Error;
using fs::Extent;
using fs::FileId;
using fs::Handle;
using protocol::right_read;
using protocol::right_write;

namespace {

constexpr std::size_t size = 10'000; // not a whole number of sectors

// One call each, with no falling back to the base server.
fs::Result<std::size_t> peek(const FileId& id, fs::Offset offset = 0, std::size_t length = 1) {
    std::vector<std::byte> buffer(length);
    return fs::read_from(id, offset, buffer, fs::Mode::string);
}

fs::Result<fs::Written> poke(const FileId& id, fs::Offset offset = 0, std::size_t length = 1) {
    return fs::write_to(id, offset, pattern(length, 9), fs::Mode::string);
}

FileId route(Handle& file, fs::Rights right) {
    const FileId target = must(file.route(right, 0)).target;
    expect(fs::server_of(target) == must(task::find("disk")));
    expect(peek(target).has_value());
    return target;
}

l4::Word byte_at(std::size_t offset) {
    return std::to_integer<l4::Word>(pattern(size)[offset]);
}

} // namespace

CASE(a_forged_id_is_refused) {
    Handle file = create("forged", size);
    const FileId own = route(file, right_read);
    for (l4::Word use = 0; use < 4; ++use) {
        for (l4::Word slot = 0; slot < 64; ++slot) {
            const FileId guess{own.server, use << 32 | slot};
            if (guess != own) {
                refused(peek(guess), Error::bad_capability);
            }
        }
    }
    refused(peek({own.server, ~0UL}), Error::bad_capability);
}

CASE(a_range_outside_the_extents_is_refused) {
    Handle file = create("range", size);
    const FileId writer = route(file, right_write);
    expect(must(peek(writer, size - 3, 100)) == 3);
    expect(must(poke(writer, size - 3, 100)).length == 3);
    for (const fs::Offset offset : {size, size + 1, fs::max_offset - 1}) {
        refused(peek(writer, offset), Error::out_of_range);
        refused(poke(writer, offset), Error::out_of_range);
    }
    refused(poke(writer, fs::offset_append), Error::access_denied);
    for (const Extent extent : {Extent{size - 1, 2}, Extent{1, ~0UL}}) {
        refused(fs::delegate(writer, task::self(), right_read, 0, {&extent, 1}),
                Error::out_of_range);
    }
}

CASE(a_route_kept_after_truncate_is_refused) {
    Handle file = create("cut", size);
    const FileId reader = route(file, right_read);
    const FileId writer = route(file, right_write);
    must(must(root().open("cut", fs::all_rights)).handle.resize(5));
    refused(peek(reader, 6000), Error::bad_capability);
    refused(poke(writer, 6000), Error::bad_capability);

    std::array<std::byte, 100> buffer{};
    expect(must(file.read(0, buffer)) == 5);
    expect(must(file.route(right_read, 0)).end == 5);
    expect(route(file, right_read) != reader);
}

CASE(a_route_kept_after_unlink_and_last_close_is_refused) {
    Handle file = create("gone", size);
    const FileId reader = route(file, right_read);
    const FileId passed_on = must(fs::delegate(reader, puppet_task(), right_read));
    must(root().remove("gone", protocol::kind_file));
    expect(must(puppet().read_byte(passed_on, 77)) == byte_at(77));
    must(file.close());
    refused(peek(reader), Error::bad_capability);
    refused(puppet().read_byte(passed_on, 0), Error::bad_capability);
}

CASE(a_tasks_death_ends_what_it_delegated) {
    Handle file = create("orphan", size);
    const FileId child = must(fs::delegate(file.base(), puppet_task("mortal"), fs::read_rights));
    refused(puppet("mortal").quit(), Error::server_gone);
    task::sleep(20'000'000);
    refused(fs::revoke(file.base(), child), Error::not_found);
}
