// What a capability refuses. Every case holds on any stack whose routes end at the ramdisk.
#include <protocol/server.h>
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

CASE(another_tasks_id_is_refused) {
    Handle file = create("theirs", size);
    refused(puppet().read_byte(file.base(), 0), Error::bad_capability);
    refused(puppet().read_byte(route(file, right_read), 0), Error::bad_capability);
    refused(puppet().close(file.base()), Error::bad_capability);
}

CASE(wider_rights_are_refused) {
    create("narrow", size);
    Handle file = must(root().open("narrow", fs::read_rights)).handle;
    const FileId reader = route(file, right_read);
    for (const FileId& id : {file.base(), reader}) {
        refused(poke(id), Error::access_denied);
        refused(fs::delegate(id, task::self(), right_write), Error::access_denied);
        refused(fs::delegate(id, task::self(), right_write, 0, {{{0, 1}}}), Error::access_denied);
    }
    refused(file.route(right_write, 0), Error::access_denied);
    refused(file.resize(0), Error::access_denied);
    refused(file.open("", fs::all_rights), Error::access_denied);

    const Handle directory(must(fs::delegate(root().base(), task::self(), fs::read_rights)));
    refused(directory.open("narrow", fs::all_rights), Error::access_denied);
    refused(directory.open("narrow", right_read, protocol::open_truncate), Error::access_denied);
    refused(directory.remove("narrow", protocol::kind_file), Error::access_denied);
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
    refused(poke(writer, protocol::offset_append), Error::access_denied);
    for (const Extent extent : {Extent{size - 1, 2}, Extent{1, ~0UL}}) {
        refused(fs::delegate(writer, task::self(), right_read, 0, {&extent, 1}),
                Error::out_of_range);
    }
}

CASE(extents_compose) {
    Handle file = create("composed", size);
    for (const FileId& parent : {route(file, right_read), file.base()}) {
        const auto outer =
            must(fs::delegate(parent, task::self(), right_read, 0, {{{9000, 10}, {20, 10}}}));
        const auto inner =
            must(fs::delegate(outer.target, puppet_task(), right_read, 100, {{{8, 4}}}));
        expect(must(puppet().read_byte(inner.target, 101)) == byte_at(9009));
        expect(must(puppet().read_byte(inner.target, 102)) == byte_at(20));
        refused(puppet().read_byte(inner.target, 99), Error::out_of_range);
        refused(puppet().read_byte(inner.target, 104), Error::out_of_range);
        must(fs::revoke(parent, outer.target));
        refused(puppet().read_byte(inner.target, 101), Error::bad_capability);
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

CASE(a_route_kept_after_a_revoke_of_its_file_is_refused) {
    Handle file = create("revoked", size);
    const FileId own = route(file, right_read);
    const FileId child = must(fs::delegate(file.base(), puppet_task(), fs::read_rights));
    const FileId theirs = must(puppet().route(child));
    expect(must(puppet().read_byte(theirs, 3)) == byte_at(3));
    must(fs::revoke(file.base(), child));
    refused(puppet().read_byte(theirs, 3), Error::bad_capability);
    refused(puppet().route(child), Error::bad_capability);
    expect(peek(own).has_value());
}

CASE(a_route_kept_after_a_revoke_of_its_directory_is_refused) {
    create("beneath", size);
    const FileId directory = must(fs::delegate(root().base(), puppet_task(), fs::read_rights));
    const FileId theirs =
        must(puppet().route(must(puppet().open(directory, right_read, "beneath"))));
    must(puppet().close(directory));
    expect(must(puppet().read_byte(theirs, 3)) == byte_at(3));
    must(fs::revoke(root().base(), directory));
    refused(puppet().read_byte(theirs, 3), Error::bad_capability);
}

CASE(handing_a_route_over_does_not_save_it) {
    Handle file = create("laundered", size);
    const FileId moved = must(Handle(route(file, right_read)).hand_over(puppet_task()));
    expect(must(puppet().read_byte(moved, 3)) == byte_at(3));
    must(file.close());
    refused(puppet().read_byte(moved, 3), Error::bad_capability);
}

CASE(hand_over_moves_a_file_and_never_a_directory) {
    create("given", size);
    Handle directory = must(root().open("", fs::read_rights)).handle;
    Handle file = must(directory.open("given", fs::read_rights)).handle;
    const FileId kept = route(file, right_read);
    const FileId moved = must(file.hand_over(puppet_task()));
    refused(peek(moved), Error::bad_capability);
    refused(peek(kept), Error::bad_capability);
    refused(directory.hand_over(puppet_task()), Error::is_directory);
    must(directory.close());
    expect(must(puppet().read_byte(must(puppet().route(moved)), 5)) == byte_at(5));
}

CASE(only_the_root_task_directs_a_server) {
    const protocol::Server::Client server{fs::server_of(root().base())};
    refused(server.connect(task::self().raw, "shell", {}, ""), Error::access_denied);
    refused(server.connect_inspector(task::self().raw), Error::access_denied);
    refused(server.stop(), Error::access_denied);
    must(server.task_ended(task::self().raw));
    refused(protocol::Inspect::Client{server.thread}.statistics(root().base().local_id),
            Error::access_denied);
}

CASE(a_path_cannot_leave_its_directory) {
    must(root().make_directory("jail"));
    const Handle jail = must(root().open("jail", fs::read_rights)).handle;
    for (const char* path : {"..", "../given", "/given", "a/../../given", "."}) {
        refused(jail.open(path, fs::read_rights), Error::invalid_argument);
    }
    for (const char* path : {".. ", ".. /given", ".../given", "..\\given"}) {
        expect(!jail.open(path, fs::read_rights));
    }
}

CASE(a_write_through_a_route_sets_the_time) {
    Handle file = create("stamped", size);
    constexpr std::int64_t long_ago = 1'000'000'000'000'000'000;
    const FileId writer = route(file, right_write);
    must(file.set_times(long_ago, long_ago));
    expect(must(file.attributes()).modified == long_ago);
    must(poke(writer));
    expect(must(file.attributes()).modified > long_ago);
}

CASE(a_tasks_death_ends_what_it_delegated) {
    Handle file = create("orphan", size);
    const FileId child = must(fs::delegate(file.base(), puppet_task("mortal"), fs::read_rights));
    refused(puppet("mortal").quit(), Error::server_gone);
    task::sleep(20'000'000);
    refused(fs::revoke(file.base(), child), Error::not_found);
}
