// The library's rules, on a format that can store everything.
#include <sys/stat.h>

#include <algorithm>

#include "libfs/common/name_hash.h"
#include "servers/scratch/format.h"
#include "tests/volume/harness/on_volume.h"

namespace volume::test {
namespace {

using namespace protocol;

struct Scratch : Mounted {
    explicit Scratch(const Options& options = {}) : Mounted(scratch::mount, Disk(0), options) {}

    Volume& volume() { return **this; }
    Result<void> symlink(std::string_view target, std::string_view path) {
        return volume().make_node(root(), path, kind_symbolic_link, 0, target);
    }
    Result<void> overwrite(Node& file, std::string_view text) {
        TRY(write(file, 0, text));
        return {};
    }
    Result<void> link(std::string_view from, std::string_view to) {
        return volume().link(root(), from, root(), to);
    }
};

struct Watcher final : Presenter {
    explicit Watcher(Node& node) { node.presenter = this; }
    void take_routes_back(Extent range) override { revoked.push_back(range); }
    void report_writes() override {}
    void attributes_changed() override { ++changes; }

    std::vector<Extent> revoked;
    int changes = 0;
};

TEST_CASE("random operations on scratch agree with the model") {
    for (std::size_t seed = 0; seed < model_seeds(3); ++seed) {
        CAPTURE(seed);
        Scratch volume;
        CHECK(run_model_on(volume, seed, 12000) == "");
        CHECK(volume.environment.warnings == "");
    }
}

TEST_CASE("by default, a directory's hashes are those of its listing") {
    Scratch volume;
    volume.put("one");
    volume.make_directory("two");
    CHECK(std::ranges::is_permutation(must(volume->format().name_hashes(volume.root())),
                                      std::array{fs::hash_name("one"), fs::hash_name("two")}));
}

TEST_CASE("a walk stops at a symbolic link, and read_link says where") {
    Scratch volume;
    volume.make_directory("d");
    volume.put("d/f");
    must(volume.symlink("../d", "d/l"));
    Node& root = volume.root();
    CHECK(volume.stat("d/l").kind == kind_symbolic_link);
    CHECK(error_of(volume.try_open("d/l")) == Error::meets_link);
    CHECK(error_of(volume.try_open("d/l", open_create)) == Error::meets_link);
    CHECK(error_of(volume->status(root, "d/l/f")) == Error::meets_link);
    CHECK(error_of(volume->make_directory(root, "d/l/new")) == Error::meets_link);
    CHECK(error_of(volume.rename("d/f", "d/l/g")) == Error::meets_link);
    CHECK(must(volume->read_link(root, "d/l/x/y")).names_after == 2);
    CHECK(must(volume->read_link(volume.open("d/l", open_itself), "")).text == "../d");
    CHECK(error_of(volume->read_link(root, "d/f")) == Error::invalid_argument);
    CHECK(error_of(volume->read_link(root, "d/f/x")) == Error::not_directory);
    CHECK(error_of(volume->read_link(root, "d/none")) == Error::not_found);
    CHECK(error_of(volume.symlink("", "empty")) == Error::not_found);

    // The directories of the latest path are remembered, and one may become a link.
    CHECK(volume.stat("d/f").kind == kind_file);
    must(volume.symlink("/", "swap"));
    must(volume->rename(root, "swap", root, "d", Volume::Renaming::exchange));
    CHECK(error_of(volume->status(root, "d/f")) == Error::meets_link);
}

TEST_CASE("each operation sets the times that POSIX names and no others, and tells watchers") {
    struct Case {
        const char* name;
        std::function<Result<void>(Scratch&, Node&)> act;
        std::string expected; // of the file, then of its directory: 'm' for both, 'c' for change
    };
    const Case cases[] = {
        {"resize", [](auto& v, Node& f) { return v->resize(f, 4); }, "m-"},
        {"punch", [](auto& v, Node& f) { return v->punch(f, {0, 1}); }, "m-"},
        {"write", [](auto& v, Node& f) { return v.overwrite(f, "x"); }, "m-"},
        {"no write", [](auto& v, Node& f) { return v.overwrite(f, ""); }, "--"},
        {"chown", [](auto& v, Node& f) { return v->set_attributes(f, field_owner, {}); }, "c-"},
        {"set_times", [](auto& v, Node& f) { return v->set_times(f, 5, time_keep); }, "c-"},
        {"keep times", [](auto& v, Node& f) { return v->set_times(f, time_keep, time_keep); },
         "--"},
        {"extended", [](auto& v, Node& f) { return v->set_extended(f, "user.a", "", 0); }, "c-"},
        {"link", [](auto& v, Node&) { return v.link("d/f", "d/new"); }, "cm"},
        {"remove", [](auto& v, Node&) { return v->remove(v.root(), "d/f", kind_file); }, "cm"},
        {"move away", [](auto& v, Node&) { return v.rename("d/f", "new"); }, "cm"},
        {"replace", [](auto& v, Node&) { return v.rename("other", "d/f"); }, "cm"},
        {"onto its other name", [](auto& v, Node&) { return v.rename("d/f", "twin"); }, "--"},
        {"symlink", [](auto& v, Node&) { return v.symlink("f", "d/new"); }, "-m"},
    };
    for (const Case& each : cases) {
        INFO(std::string(each.name));
        Scratch volume;
        volume.make_directory("d");
        volume.put("d/f", "text");
        volume.put("other");
        must(volume.link("d/f", "twin"));
        const std::array nodes = {&volume.open("d/f"), &volume.open("d")};
        std::array watchers = {Watcher(*nodes[0]), Watcher(*nodes[1])};
        const Time now = volume.environment.time += second;
        must(each.act(volume, *nodes[0]));
        for (std::size_t index = 0; index < 2; ++index) {
            const Attributes found = volume->attributes(*nodes[index]);
            CHECK((found.modified == now) == (each.expected[index] == 'm'));
            CHECK((found.changed == now) == (each.expected[index] != '-'));
            CHECK((watchers[index].changes != 0) == (each.expected[index] != '-'));
        }
    }
}

TEST_CASE("a new node has the mode and owner that were asked for") {
    Scratch volume;
    const Creation made{.given = settable_fields, .mode = 06750, .owner = 7, .group = 8};
    must(volume->open(volume.root(), "f", fs::all_rights, open_create, made));
    must(volume->make_directory(volume.root(), "d", made));
    must(volume->make_node(volume.root(), "c", kind_character_device, 0x100003, "", made));
    must(volume->make_node(volume.root(), "l", kind_symbolic_link, 0, "f", made));
    for (const auto& [path, mode] :
         {std::pair{"f", 06750}, {"d", 0750}, {"c", 06750}, {"l", 0777}}) {
        const Attributes found = volume.stat(path);
        CHECK(std::tuple(found.mode, found.owner, found.group) == std::tuple(mode, 7, 8));
    }
    CHECK(volume.stat("c").device == 0x100003);
    CHECK(error_of(volume.try_open("c")) == Error::nothing_there);
    CHECK(error_of(volume->resize(volume.open("c", open_itself), 0)) == Error::invalid_argument);
    CHECK(error_of(volume->make_node(volume.root(), "x", kind_file, 0, "")) ==
          Error::invalid_argument);
}

TEST_CASE("names and extended attributes have their limits") {
    Scratch volume;
    volume.put(std::string(255, 'n'));
    for (const std::string& path : {std::string(256, 'n'), std::string(256, 'n') + "/x"}) {
        CHECK(error_of(volume.try_open(path, open_create)) == Error::name_too_long);
    }
    must(volume.symlink("t", "l"));
    Node& link = volume.open("l", open_itself);
    Node& root = volume.root();
    CHECK(error_of(volume->set_extended(link, "user.a", "", 0)) == Error::not_permitted);
    CHECK(error_of(volume->get_extended(link, "user.a")) == Error::no_attribute);
    must(volume->set_extended(link, "security.a", "", 0));
    CHECK(error_of(volume->set_extended(root, "system.a", "", 0)) == Error::not_supported);
    CHECK(error_of(volume->set_extended(root, "user.", "", 0)) == Error::invalid_argument);
    CHECK(error_of(volume->set_extended(root, "", "", 0)) == Error::out_of_range);
    const auto name = [](int number) {
        return "user." + std::string(246, 'x') + std::to_string(number);
    };
    for (int number = 1000; number < 1256; ++number) {
        must(volume->set_extended(root, name(number), "", 0));
    }
    CHECK(must(volume->list_extended(root)).size() == max_extended_names);
    CHECK(error_of(volume->set_extended(root, "user.a", "", 0)) == Error::no_space);
}

TEST_CASE("a read-only volume gives its errors in Linux's order") {
    Scratch volume({.read_only = true});
    Node& root = volume.root();
    CHECK(error_of(volume->make_directory(root, "")) == Error::already_exists);
    CHECK(error_of(volume->make_directory(root, "none/d")) == Error::not_found);
    for (const auto& refused :
         {volume->make_directory(root, "d"), volume->remove(root, "none", kind_file),
          volume.rename("none", "other"), volume.symlink("t", "l"),
          volume->set_attributes(root, field_mode, {}), volume->set_times(root, 0, 0),
          volume->set_extended(root, "user.a", "", 0), volume->remove_extended(root, "user.a")}) {
        CHECK(error_of(refused) == Error::read_only);
    }
}

TEST_CASE("only the range that a file loses is revoked, and a hole is no route for writing") {
    Scratch volume;
    volume.put("f", pattern(20000));
    Node& file = volume.open("f");
    const Watcher watcher(file);
    must(volume->punch(file, {4096, 8192}));
    must(volume->resize(file, 30000));
    must(volume->resize(file, 15000));
    CHECK(watcher.revoked == std::vector<Extent>{{4096, 8192}, {15000, fs::max_offset - 15000}});
    const Placement hole = must(volume->place(file, 5000, false, 8));
    CHECK(std::tuple(hole.kind, hole.start + hole.length) == std::tuple(Piece::Kind::hole, 12288));
    CHECK(must(volume->place(file, 5000, true, 8)).kind == Piece::Kind::kept);
}

TEST_CASE("locks join and split, and an open file has only so many") {
    Locks locks;
    const Node node;
    must(locks.set(node, 1, {lock_shared, 0, 10}));
    must(locks.set(node, 1, {lock_shared, 10, UINT64_MAX}));
    CHECK(must(locks.obstacle(node, 2, {lock_exclusive, 3, 4})).range ==
          LockRange{lock_shared, 0, UINT64_MAX});
    for (std::uint64_t count = 1; count < max_locks; ++count) {
        must(locks.set(node, 1, {lock_none, 2 * count, 2 * count + 1}));
    }
    CHECK(error_of(locks.set(node, 1, {lock_none, 9000, 9001})) == Error::no_locks);
    CHECK(error_of(locks.set(node, 2, {lock_exclusive, 9000, 9001})) == Error::locked);
    CHECK(must(locks.set(node, 2, {lock_exclusive, 2, 3})));
    CHECK(!must(locks.set(node, 1, {lock_none, 0, UINT64_MAX})));
    CHECK(error_of(locks.set(node, 1, {lock_shared, 5, 5})) == Error::invalid_argument);
}

TEST_CASE("a wait for a lock is a deadlock only if it closes a circle, of any length") {
    Locks locks;
    const std::array<Node, 3> files;
    const LockRange all{lock_exclusive, 0, 1};
    // Program n holds file n - 1 by the open n, and waits for the next by the open 10 + n.
    const auto await_next = [&](Locks::Owner program) {
        return locks.await(files[program % 3], 10 + program, all, program);
    };
    for (const Locks::Owner program : {1, 2, 3}) {
        must(locks.set(files[program - 1], program, all, program));
    }
    CHECK(must(locks.obstacle(files[1], 11, all)).owner == 2);
    CHECK(await_next(1));
    CHECK(await_next(2));
    CHECK(!await_next(3));
    locks.drop(files[1], 11);
    CHECK(await_next(3));
    CHECK(!await_next(1));
}

} // namespace
} // namespace volume::test
