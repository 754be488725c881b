// What the shell can't show of a view. test_view.py has the stack.
#include <task/task.h>

#include <algorithm>

#include "tests/libfs/guest/harness.h"

using namespace harness;
using namespace protocol;
using fs::all_rights;
using fs::Handle;
using fs::read_rights;

namespace {

std::size_t capabilities(std::string_view name) {
    std::size_t count = 0;
    std::array<CapabilityRecord, max_records> records{};
    for (const task::ServerInfo& server : must(task::servers())) {
        for (std::uint64_t position = 0; server.name == name;) {
            const auto reply = must(Inspect::Client{server.thread}.capabilities(position, records));
            if (reply.records.empty()) {
                break;
            }
            count += reply.records.size();
            position = reply.next;
        }
    }
    return count;
}

bool is_in(const fs::FileId& file, std::string_view server) {
    return file.server == must(task::find(server)).raw;
}

} // namespace

CASE(the_view_keeps_nothing_of_an_open_file) {
    const std::size_t in_view = capabilities("view");
    const std::size_t in_guard = capabilities("guard0");
    Handle file = create("kept", 9000);
    expect(is_in(file.base(), "guard0"));
    expect(capabilities("view") == in_view && capabilities("guard0") == in_guard + 1);

    const std::uint64_t requests = statistics("view").requests;
    std::vector<std::byte> bytes(9000);
    must(file.read_all(0, bytes));
    expect(bytes == pattern(9000));
    expect(must(file.attributes()).size == 9000);
    must(file.close());
    expect(statistics("view").requests == requests && capabilities("guard0") == in_guard);
}

CASE(a_read_only_mount_gives_no_right_to_change) {
    must(root().make_directory("shared/sub"));
    create("shared/sub/file", 10);
    const Handle directory = must(root().open("ro/sub", read_rights)).handle;
    refused(directory.open("file", right_change), Error::read_only);
    refused(directory.open("file", read_rights, open_truncate), Error::read_only);
    refused(directory.open("new", read_rights, open_create), Error::read_only);
    refused(directory.set_times(time_now, time_now), Error::read_only);
    refused(must(directory.open("", right_change)).handle.make_directory("d"), Error::read_only);
    refused(directory.rename("file", root(), "out"), Error::read_only);
    expect((must(directory.volume()).flags & volume_read_only) != 0);

    Handle file = must(directory.open("file", read_rights, open_create)).handle;
    refused(file.write(0, pattern(1)), Error::access_denied);
    refused(file.resize(0), Error::access_denied);
    refused(file.route(right_write, 0), Error::access_denied);
    refused(file.open("", all_rights), Error::access_denied);
    refused(directory.open("../../kept", read_rights), Error::invalid_argument);
}

CASE(directory_handles_see_mounts_and_follow_renames) {
    const Handle above = must(root().open("made", read_rights)).handle;
    expect(must(above.lookup("UP/SUB/FILE")).canonical == "up/sub/file");
    refused(above.remove("up", kind_directory), Error::busy);

    const Handle sub = must(above.open("up/sub", read_rights)).handle;
    must(above.rename("up/sub", above, "up/moved"));
    must(sub.rename("file", above, "up/file"));
    expect(must(root().status("shared/file")).size == 10);
}

CASE(a_long_listing_has_each_name_once) {
    for (int number = 0; number < 200; ++number) {
        create("f" + std::to_string(number), 0);
    }
    std::vector<std::string> names;
    const auto listing = std::make_unique<fs::Listing>();
    // Each step takes one entry, so that every position is tried.
    for (must(root().list(0, *listing)); !listing->empty();
         must(root().list(listing->entry(0).next, *listing))) {
        names.emplace_back(listing->name(0));
    }
    expect(names.size() == 200 + 4); // with ro, made, shared and kept
    expect(std::ranges::count(names, "ro") == 1 && names.back() == "f199");
}

CASE(only_a_server_can_claim_to_stand_on_a_file) {
    refused(root().open("kept", read_rights, open_mounted), Error::invalid_argument);
}

CASE(a_file_ends_with_its_holder_and_never_goes_to_a_dead_one) {
    const task::Id holder = puppet_task();
    const std::size_t before = capabilities("guard0");
    expect(is_in(must(puppet().open({}, read_rights, "kept")), "guard0"));
    expect(capabilities("guard0") == before + 1);
    static_cast<void>(puppet().quit());
    for (int tries = 0; tries < 500 && capabilities("guard0") > before; ++tries) {
        task::sleep(1'000'000);
    }
    expect(capabilities("guard0") <= before);

    Handle file = must(root().open("kept", read_rights)).handle;
    refused(file.hand_over(holder), Error::no_such_task);
    expect(must(file.attributes()).size == 9000);
}
