// The rules of test_access.py, against every spelling and move that might get round them.
#include <task/task.h>

#include <memory>

#include "tests/libfs/guest/harness.h"

using namespace harness;
using fs::Error;
using fs::Handle;
using protocol::kind_directory;
using protocol::kind_file;

namespace {

fs::Result<void> move_to(std::string_view path, std::string_view new_path) {
    return root().rename(path, root(), new_path);
}

void expect_untouchable(std::string_view path, Where where = Where::current()) {
    for (const auto flags : {0UL, protocol::open_truncate, protocol::open_create}) {
        refused(root().open(path, fs::all_rights, flags), Error::access_denied, where);
        refused(root().open(path, fs::read_rights, flags), Error::access_denied, where);
    }
    refused(root().remove(path, kind_file), Error::access_denied, where);
    refused(move_to(path, "loot"), Error::access_denied, where);
    refused(move_to("free.txt", path), Error::access_denied, where);
}

} // namespace

CASE(no_spelling_reaches_a_denied_file) {
    for (const char* path :
         {"Secret Plans/moon base.txt", "secret plans/MOON BASE.TXT", "SECRET~1/MOONBA~1.TXT",
          "secret~1/moon base.txt", "Secret Plans./moon base.txt.", "Secret Plans /moon base.txt ",
          "Secret Plans. ./moonba~1.txt", "Geheime Höhle.txt", "GEHEIME HÖHLE.TXT", "GEHEIM~1.TXT",
          "Geheime Höhle.txt.", "home/deep/private.key", "home/deep/PRIVATE.KEY.",
          "Named By Alias.txt"}) {
        expect_untouchable(path);
    }
    refused(root().open("docs/../Secret Plans/moon base.txt", fs::read_rights),
            Error::invalid_argument);
}

CASE(a_denied_directory_shows_nothing) {
    refused(root().open("Secret Plans", fs::read_rights), Error::access_denied);
    for (const char* path : {"Secret Plans/moon base.txt", "Secret Plans/missing",
                             "SECRET~1/missing/deeper", "Secret Plans/moon base.txt/x"}) {
        refused(root().lookup(path), Error::access_denied);
    }
    const Handle peephole = must(root().open("SECRET~1", protocol::right_attributes)).handle;
    const auto listing = std::make_unique<fs::Listing>();
    refused(peephole.list(0, *listing), Error::access_denied);
    refused(peephole.open("moon base.txt", fs::read_rights), Error::access_denied);
    refused(must(peephole.open("", fs::read_rights)).handle.list(0, *listing),
            Error::access_denied);
    refused(peephole.set_times(protocol::time_now, protocol::time_now), Error::access_denied);
}

CASE(a_directorys_route_does_not_lead_under_the_rules) {
    Handle top = must(root().open("", fs::read_rights)).handle;
    const Handle route(must(top.route(protocol::right_attributes, 0)).target);
    refused(route.lookup("Secret Plans/moon base.txt"), Error::access_denied);
}

CASE(no_spelling_writes_a_read_only_file) {
    for (const char* path : {"docs/readme.txt", "DOCS/README.TXT", "docs./readme.txt "}) {
        must(root().open(path, fs::read_rights, protocol::open_create));
        refused(root().open(path, fs::write_rights), Error::access_denied);
        refused(root().open(path, fs::read_rights, protocol::open_truncate), Error::access_denied);
        refused(root().remove(path, kind_file), Error::access_denied);
        refused(move_to(path, "mine.txt"), Error::access_denied);
    }
    refused(root().open("Docs/new", fs::read_rights, protocol::open_create), Error::access_denied);
    refused(root().make_directory("Docs./new"), Error::access_denied);
}

CASE(no_spelling_creates_a_denied_name) {
    for (const char* path : {"future", "FUTURE", "Future.", "future "}) {
        refused(root().make_directory(path), Error::access_denied);
        refused(root().open(path, fs::write_rights, protocol::open_create), Error::access_denied);
        refused(move_to("free.txt", path), Error::access_denied);
    }
}

CASE(no_directory_above_a_protected_file_can_move) {
    for (const char* path : {"Secret Plans", "SECRET~1", "docs", "home", "HOME.", "home/deep"}) {
        refused(move_to(path, "elsewhere"), Error::access_denied);
    }
    must(root().make_directory("staging"));
    create("staging/planted.key", 1);
    refused(move_to("staging", "home/planted"), Error::access_denied);
    must(move_to("staging/planted.key", "staging/Harmless.txt"));
    must(move_to("staging", "home/planted"));
    must(move_to("home/planted/harmless.txt", "home/planted/HARMLESS.txt"));
    expect(must(root().lookup("home/planted/harmless.txt")).canonical ==
           "home/planted/HARMLESS.txt");
}

CASE(a_write_only_file_cannot_be_moved_to_be_read) {
    Handle file = must(root().open("drop/ballot", fs::write_rights, protocol::open_create)).handle;
    must(file.write_all(0, pattern(100)));
    std::array<std::byte, 1> byte{};
    const fs::FileId writer = must(file.route(protocol::right_write, 0)).target;
    refused(fs::read_from(writer, 0, byte, fs::Mode::string), Error::access_denied);
    refused(move_to("drop/ballot", "ballot"), Error::access_denied);
    refused(move_to("drop", "opened"), Error::access_denied);
}

CASE(an_open_directory_is_judged_where_it_is_now) {
    must(root().make_directory("before"));
    const Handle directory = must(root().open("before", fs::read_rights)).handle;
    must(move_to("before", "home/after"));
    refused(directory.open("a.key", fs::all_rights, protocol::open_create), Error::access_denied);
    must(directory.open("a.txt", fs::all_rights, protocol::open_create));
    expect(must(root().lookup("home/after/a.txt")).attributes.kind == kind_file);
    expect(must(directory.lookup("A.TXT")).canonical == "a.txt");
}

CASE(rules_tell_apps_apart_and_no_match_denies) {
    must(puppet().close(must(puppet().open({}, fs::read_rights, "db/one"))));
    refused(puppet().open({}, fs::read_rights, "free.txt"), Error::access_denied);
    refused(puppet().open({}, fs::read_rights, "missing"), Error::access_denied);
    expect(must(root().lookup("db")).attributes.kind == kind_directory);
}

CASE(exclusive_locks_a_directorys_files_to_other_apps) {
    Handle first = must(root().open("db/one", fs::all_rights)).handle;
    Handle second = must(root().open("db/two", fs::read_rights)).handle;
    for (const char* path : {"db/one", "DB/TWO", "db./three."}) {
        refused(puppet().open({}, fs::read_rights, path), Error::busy);
        refused(puppet().remove(path), Error::busy);
    }
    refused(puppet().rename("db/three", "shared/three"), Error::busy);
    refused(puppet().rename("db", "shared/db"), Error::busy);
    must(first.close());
    refused(puppet().open({}, fs::read_rights, "db/one"), Error::busy);
    must(second.close());

    must(puppet().open({}, fs::read_rights, "db/three"));
    refused(root().open("db/one", fs::read_rights), Error::busy);
    refused(puppet().quit(), Error::server_gone);
    task::sleep(20'000'000);
    must(root().open("db/one", fs::read_rights));
}
