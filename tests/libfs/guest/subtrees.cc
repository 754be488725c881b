// Directory routes, used raw, as a hostile app would. test_leaving.py has the rules: /secret and
// "/Hidden file.txt" are denied, /shelf may only be read, /drop only written, and /keys/*.key not
// at all. The puppet may do anything.
#include <dirent.h>
#include <fcntl.h>
#include <protocol/capability.h>
#include <sys/stat.h>
#include <task/task.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "libfs/client/names/subtrees.h"
#include "libfs/client/transfers/desk.h"
#include "tests/libfs/guest/harness.h"

using namespace harness;
using namespace protocol;
using fs::Handle;

namespace {

Result<Entrance> enter(std::string_view path, const FileId& from = root().base(),
                       task::Id holder = task::self(), fs::Rights rights = fs::all_rights) {
    return Subtree::Client{fs::server_of(from)}.enter(from.local_id, holder.raw, rights, all_uses,
                                                      {}, path);
}

Handle route_to(std::string_view path) {
    return Handle(must(enter(path)).route);
}

struct Watch {
    Watch(const Handle& route, std::string_view path, std::size_t number = max_counters - 1)
        : counter(must(fs::Desk::at(route.base()))->page().counters[number]),
          handle(must(Subtree::Client{fs::server_of(route.base())}.watch_directory(
                          route.base().local_id, number, path))
                     .entrance.route) {}

    bool has_moved() {
        const l4::Word now = counter;
        return std::exchange(seen, now) != now;
    }

    const volatile l4::Word& counter;
    Handle handle;
    l4::Word seen = counter;
};

void let_puppet_open(std::string_view path, fs::Rights rights) {
    must(puppet().close(must(puppet().open({}, rights, path))));
}

std::uint64_t requests() {
    return statistics("fat").requests + statistics("guard").requests;
}

} // namespace

CASE(no_spelling_gets_a_route_past_a_fence) {
    const Handle route = route_to("");
    expect(route.base().server != root().base().server);
    create("plain", 1);
    must(fs::Desk::at(route.base()));
    for (const char* path : {"secret", "secret/plan", "SECRET/plan", "secret./plan", "secret/none",
                             "hidden FILE.txt", "HIDDEN~1.TXT", "Hidden file.txt. ", "drop"}) {
        refused(route.status(path), Error::out_of_range);
        refused(route.open(path, fs::read_rights), Error::out_of_range);
        refused(route.open(path, fs::write_rights, open_create), Error::out_of_range);
        refused(route.make_directory(path), Error::out_of_range);
        refused(route.remove(path, kind_file), Error::out_of_range);
        refused(route.rename(path, route, "taken"), Error::out_of_range);
        refused(route.rename("plain", route, path), Error::out_of_range);
        refused(Subtree::Client{fs::server_of(route.base())}.watch_directory(route.base().local_id,
                                                                             0, path),
                Error::out_of_range);
    }
    refused(Watch(route, "").handle.status("secret/plan"), Error::out_of_range);
    must(route.remove("plain", kind_file));
}

CASE(a_name_that_passed_a_fence_is_judged_anew_when_it_changes) {
    const Handle route = route_to("");
    must(route.make_directory("SECRET~1"));
    expect(must(route.status("SECRET~1/plan")).kind == kind_absent);
    must(route.remove("SECRET~1", kind_directory));
    must(puppet().rename("spare", "secretive"));
    refused(route.status("SECRET~1/plan"), Error::out_of_range);
}

CASE(a_route_offers_nothing_else) {
    const Handle route = route_to("");
    must(route.make_directory("folder"));
    refused(route.open("folder", fs::read_rights), Error::not_supported);
    refused(route.rename("folder", route, "moved"), Error::not_supported);
    refused(route.lookup("secret/plan"), Error::not_supported);
    refused(route.ask("secret/plan", call::ReadLink{}), Error::not_supported);
    refused(route.set_times(0, 0), Error::not_supported);
    refused(enter("secret", route.base()), Error::not_supported);
    refused(enter("", root().base(), puppet_task()), Error::invalid_argument);
    must(route.remove("folder", kind_directory));
}

CASE(a_route_has_the_rights_of_its_subtree) {
    expect(must(enter("shelf")).rights == fs::read_rights);
    refused(route_to("shelf").open("book", fs::write_rights), Error::access_denied);
    const Handle drop = route_to("drop");
    must(drop.open("ballot", fs::write_rights, open_create));
    refused(drop.open("ballot", fs::read_rights), Error::access_denied);
    const Subtree::Client server{fs::server_of(drop.base())};
    std::array<l4::Word, max_filter_words> filter;
    refused(server.filter_names(drop.base().local_id, 0, filter), Error::access_denied);
    refused(drop.rename("ballot", route_to(""), "readable"), Error::cross_device);
    for (const char* path : {"secret", "keys"}) {
        refused(enter(path), Error::not_supported);
    }
    refused(enter("secret/plan"), Error::access_denied);
    refused(enter("secret/none"), Error::access_denied);
}

CASE(a_route_that_gave_up_reading_takes_in_no_unreadable_file) {
    const Handle drop = route_to("drop");
    const Handle whole = route_to("");
    const Handle asked(must(enter("", root().base(), task::self(), fs::write_rights)).route);
    const Handle narrowed(must(whole.delegate(task::self(), fs::write_rights)));
    refused(drop.rename("a", asked, "readable"), Error::not_supported);
    refused(drop.rename("ballot", narrowed, "readable"), Error::not_supported);
    expect(rename("/drop/a", "/readable") == -1 && errno == EACCES);
    must(drop.rename("a", drop, "b"));
}

CASE(a_route_costs_its_server_no_more_than_its_shares) {
    const std::string dotted = "shelved" + std::string(4000, '.') + "/file";
    must(root().make_directory("shelved"));
    const Statistics before = statistics("fat");
    std::vector<Handle> routes;
    while (routes.size() < 100) {
        must(routes.emplace_back(route_to("")).status(dotted));
    }
    const Statistics after = statistics("fat");
    expect(after.heap_bytes - before.heap_bytes <= (after.shares - before.shares) * 512);
}

// Else each removal of a directory would take as long as an app likes.
CASE(no_route_starts_at_a_very_deep_directory) {
    std::string path = "d";
    for (int depth = 1; depth <= 65; ++depth, path += "/d") {
        expect(mkdir(path.c_str(), 0777) == 0);
    }
    path.resize(2 * 65 - 1);
    refused(enter(path), Error::not_supported);
    route_to(path.substr(2));
    create(path + "/file", 7);
    for (int round = 0; round < 4; ++round) {
        struct stat status{};
        expect(stat((path + "/file").c_str(), &status) == 0 && status.st_size == 7);
    }
}

CASE(a_route_lapses_when_its_directory_or_one_above_moves) {
    must(root().make_directory("outer"));
    must(root().make_directory("outer/inner"));
    create("outer/inner/file", 1);
    const Handle route = route_to("outer/inner");
    Watch watch(route, "");
    Handle file = must(route.open("file", fs::read_rights)).handle;
    must(puppet().rename("outer", "secret/outer"));
    expect(watch.counter == 0);
    refused(route.status("file"), Error::stale);
    refused(watch.handle.open("file", fs::read_rights), Error::stale);
    expect(must(file.attributes()).size == 1);
}

CASE(a_route_keeps_no_removed_directory_alive) {
    const std::uint64_t before = must(root().volume()).free_blocks;
    must(root().make_directory("brief"));
    const Handle route = route_to("brief");
    must(root().remove("brief", kind_directory));
    expect(must(root().volume()).free_blocks == before);
    refused(route.open("new", fs::write_rights, open_create), Error::stale);
}

CASE(a_removed_directory_does_not_become_the_next_of_its_name) {
    must(root().make_directory("reused"));
    const Handle old = must(root().open("reused", fs::read_rights)).handle;
    must(route_to("").remove("reused", kind_directory));
    must(root().make_directory("reused"));
    create("reused/file", 1);
    refused(old.open("file", fs::read_rights), Error::not_found);
    refused(old.remove("file", kind_file), Error::not_found);
}

CASE(a_counter_tells_only_of_what_its_route_may_see) {
    create("seen", 1);
    const Handle route = route_to("");
    Watch watch(route, "");
    let_puppet_open("Hidden file.txt", fs::write_rights);
    must(puppet().rename("secret/plan", "secret/other plan"));
    let_puppet_open("seen", fs::read_rights);
    expect(!watch.has_moved());
    let_puppet_open("seen", fs::write_rights);
    expect(watch.has_moved());
    must(puppet().remove("seen"));
    expect(watch.has_moved());
}

CASE(revoking_a_directory_ends_its_routes_and_all_that_came_by_them) {
    create("lent", 100);
    const FileId lent = must(root().delegate(task::self(), fs::all_rights));
    const Handle route(must(enter("", lent)).route);
    Watch watch(route, "");
    Handle file = must(watch.handle.open("lent", fs::read_rights)).handle;
    must(fs::revoke(root().base(), lent));
    expect(watch.counter == 0);
    refused(route.status("lent"), Error::bad_capability);
    refused(file.attributes(), Error::bad_capability);
}

CASE(a_small_directory_is_listed_without_the_layer_and_followed_if_it_moves) {
    must(root().make_directory("walked"));
    create("walked/file", 7);
    const auto count = [](DIR* stream) {
        int entries = 0;
        for (; readdir(stream) != nullptr; ++entries) {
        }
        return entries;
    };
    closedir(opendir("/walked"));
    const std::uint64_t before = statistics("guard").requests;
    DIR* stream = opendir("/walked");
    expect(count(stream) == 3 && closedir(stream) == 0);
    expect(statistics("guard").requests == before);

    stream = opendir("/walked");
    must(puppet().rename("walked", "wandered"));
    create("wandered/second", 1);
    struct stat status{};
    expect(count(stream) == 4);
    expect(fstatat(dirfd(stream), "file", &status, 0) == 0 && status.st_size == 7);
    closedir(stream);

    stream = opendir("/wandered");
    must(puppet().rename("wandered", "secret/wandered"));
    expect(count(stream) == 2 && errno == EACCES);
    closedir(stream);
}

CASE(a_stream_of_a_removed_directory_does_not_list_the_next_of_its_name) {
    const int other = creat("/other", 0666);
    expect(mkdir("/nest", 0777) == 0);
    for (const bool is_carried_out : {false, true}) {
        expect(mkdir("/nest/twice", 0777) == 0);
        closedir(opendir("/nest/twice"));
        DIR* stream = opendir("/nest/twice");
        // After a commit the new one gets the old one's place, and so its identity.
        expect(rmdir("/nest/twice") == 0 && fsync(other) == 0 && mkdir("/nest/twice", 0777) == 0);
        expect(close(creat("/nest/twice/file", 0666)) == 0);
        if (is_carried_out) {
            must(root().status(""));
        }
        seekdir(stream, 2);
        expect(readdir(stream) == nullptr && closedir(stream) == 0);
        expect(unlink("/nest/twice/file") == 0 && rmdir("/nest/twice") == 0);
        expect(fsync(other) == 0);
    }
    close(other);
}

CASE(a_listing_answers_the_stats_that_follow_it) {
    expect(mkdir("/many", 0777) == 0);
    for (int number = 0; number < 40; ++number) {
        create("many/A long name " + std::to_string(number), number);
    }
    DIR* stream = opendir("/many");
    while (readdir(stream) != nullptr) {
    }
    closedir(stream);
    struct stat status{};
    expect(stat("/many/absent", &status) == -1);
    const std::uint64_t before = requests();
    for (int number = 0; number < 40; ++number) {
        const std::string path = "/many/A long name " + std::to_string(number);
        expect(stat(path.c_str(), &status) == 0 && status.st_size == number);
        expect(stat((path + ".h").c_str(), &status) == -1 && errno == ENOENT);
    }
    stream = opendir("/many");
    int entries = 0;
    for (; readdir(stream) != nullptr; ++entries) {
    }
    expect(entries == 42 && closedir(stream) == 0);
    expect(requests() - before <= 2); // The filter leaves a few absences unproven.
    expect(stat("/many/ALONGN~1", &status) == 0 && stat("/many/a LONG name 7.", &status) == 0);
}
