// Requests whose answer is lost. The stack is fat, mortal (mortal.cc) and guard, an access layer.
#include <protocol/directory.h>
#include <task/task.h>

#include "tests/libfs/guest/harness.h"

using namespace harness;
using fs::Error;

namespace {

std::uint64_t restarts() {
    std::uint64_t count = 0;
    for (const task::ServerInfo& server : must(task::servers())) {
        count += server.restarts;
    }
    return count;
}

// Sees that there was the death which `name` asks for.
template <typename Request>
void at_death(const std::string& name, Request request) {
    const std::uint64_t before = restarts();
    request(name);
    expect(restarts() == before + 1);
}

template <typename Request>
void at_each_death(const std::string& ending, Request request) {
    for (const char* start : {"after.mortal.", "after.guard.", "before.mortal."}) {
        at_death(start + ending, request);
    }
}

fs::Handle open_plainly(const std::string& name) {
    return must(root().open(name, fs::all_rights, protocol::open_create)).handle;
}

std::uint64_t kind_of(std::string_view name) {
    return must(root().status(name)).kind;
}

} // namespace

CASE(an_append_happens_once_in_every_mode) {
    using enum fs::Mode;
    for (const fs::Mode mode : {string, registers, fpage, window, mapped, ring, automatic}) {
        const auto append = [&](const std::string& name) {
            fs::Handle file = open_plainly(name);
            const auto bytes = pattern(100);
            const fs::Written written = must(file.append(bytes, mode));
            expect(written.offset == 0 && written.length == bytes.size());
            std::vector<std::byte> found(200);
            found.resize(must(file.read(0, found)));
            expect(found == bytes);
        };
        if (mode == string) {
            at_each_death("log", append);
        } else {
            at_death("after.guard." + std::string(fs::name(mode)), append);
        }
    }
}

CASE(an_exclusive_create_happens_once) {
    constexpr auto flags = protocol::open_create | protocol::open_exclusive;
    at_each_death("new",
                  [&](const std::string& name) { must(root().open(name, fs::all_rights, flags)); });
}

CASE(a_repeated_create_still_finds_another_files_name_taken) {
    constexpr auto flags = protocol::open_create | protocol::open_exclusive;
    at_each_death("new", [&](const std::string& name) {
        refused(root().open(name, fs::all_rights, flags), Error::already_exists);
    });
}

CASE(a_directory_is_made_once) {
    at_each_death("directory", [](const std::string& name) {
        must(root().make_directory(name));
        expect(kind_of(name) == protocol::kind_directory);
    });
}

CASE(a_rename_happens_once_and_its_handle_follows) {
    at_each_death("renamed", [](const std::string& name) {
        fs::Handle file = create("old", 10);
        must(root().rename("old", root(), name));
        expect(kind_of("old") == protocol::kind_absent);
        expect(must(file.attributes()).size == 10);
    });
}

CASE(a_removal_happens_once) {
    at_each_death("renamed", [](const std::string& name) {
        must(root().remove(name, protocol::kind_file));
        expect(kind_of(name) == protocol::kind_absent);
    });
}

CASE(a_change_in_flight_at_a_loss_is_not_repeated) {
    fs::Handle file =
        must(root().open("losing.log", fs::read_rights, protocol::open_create)).handle;
    must(root().flush());
    file = must(root().open("losing.log", fs::all_rights)).handle;
    refused(file.append(pattern(10)), Error::input_output);
    expect(must(file.attributes()).size == 10);
    refused(root().make_directory("losing.directory"), Error::input_output);
    must(root().flush());
}

CASE(a_file_that_is_now_forbidden_is_not_reopened) {
    fs::Handle file = create("secret", 10);
    create("forbidden", 0);
    must(puppet().kill("guard"));
    std::array<std::byte, 10> bytes{};
    refused(file.read(0, bytes), Error::access_denied);
    must(root().remove("forbidden", protocol::kind_file));
    must(file.read_all(0, bytes));
}

CASE(a_request_that_crashes_its_server_is_given_up_before_the_server_is) {
    const std::uint64_t before = restarts();
    refused(root().status("poison"), Error::input_output);
    must(root().status("secret"));
    expect(restarts() == before + 2);
}

CASE(an_app_cannot_speak_for_another) {
    const fs::FileId& base = root().base();
    constexpr std::uint64_t next_slot = std::uint64_t{1} << 45;
    refused(protocol::Directory::Client{fs::server_of(base)}.make_directory(
                base.local_id, fs::Token::next().word() + next_slot, {}, "forged"),
            Error::invalid_argument);
}

CASE(a_false_repetition_does_not_shed_exclusive) {
    create("taken", 10);
    const fs::FileId& base = root().base();
    const protocol::Directory::Client directory{fs::server_of(base)};
    const fs::Token token = fs::Token::next();
    const fs::Handle looked(
        must(directory.open(base.local_id, fs::read_rights, protocol::open_exclusive | token.word(),
                            {}, "taken"))
            .opened);
    constexpr auto flags = protocol::open_create | protocol::open_exclusive;
    refused(
        directory.open(base.local_id, fs::all_rights, flags | token.as_retry().word(), {}, "taken"),
        Error::already_exists);
}
