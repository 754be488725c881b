// Versions that go from store to store.
#include "tests/store/courier.h"
#include "tests/store/picture.h"
#include "tests/volume/harness/on_volume.h"

namespace store::test {
namespace {

struct TwoHosts {
    explicit TwoHosts(Offset size = 64 * mib)
        : here(make_store(size), lobby), there(make_store(size), lobby) {}

    void add_files(int first, int end) {
        for (int number = first; number < end; ++number) {
            here.put("main/" + std::to_string(number),
                     pattern(number % 50 == 0 ? 9000 : 900, number));
        }
    }
    void carry(const std::string& base = "main") {
        REQUIRE(courier.pull(there, "main", courier.push(here, "main", base), base) == "");
    }

    Mounted here;
    Mounted there;
    Courier courier;
};

TEST_CASE("a branch that goes back and forth stays whole, and its tree is the same from any base") {
    for (unsigned seed = 0; seed < model_seeds(2); ++seed) {
        CAPTURE(seed);
        std::mt19937 random(seed);
        TwoHosts hosts;
        Courier& courier = hosts.courier;
        Mounted* from = &hosts.here;
        Mounted* to = &hosts.there;
        hosts.add_files(0, 300);
        hosts.carry("");
        for (int round = 0; round < 12; ++round) {
            CAPTURE(round);
            for (unsigned left = random() % 40; left != 0; --left) {
                scribble(*from, "main", random);
            }
            static_cast<void>(from->rename("main/" + std::to_string(random() % 300), "main/moved"));
            const std::string id = courier.push(*from, "main", "main");
            REQUIRE(courier.push(*from, "main") == id);
            if (round % 3 == 0) {
                courier.pull(*to, "main", id, "main", random() % 3);
                to->remount();
            }
            REQUIRE(courier.pull(*to, "main", id, round % 5 != 4 ? "main" : "") == "");
            REQUIRE(differences(picture_of(*from, "main"), picture_of(*to, "main")) == Names());
            REQUIRE(standing_of(*to, "main").first == "same");
            REQUIRE(courier.push(*to, "main") == id);
            if (random() % 2 == 0) {
                std::swap(from, to);
            }
        }
        for (Mounted* each : {from, to}) {
            each->order("delete main");
            each->tidy();
            CHECK(each->faults() == "");
            CHECK(each->store().root().data_blocks == 0);
        }
    }
}

TEST_CASE("a small change moves few bytes, and pulls don't deepen a branch") {
    TwoHosts hosts;
    hosts.add_files(0, 4000);
    hosts.carry("");
    for (int round = 0; round < 5; ++round) {
        hosts.here.put("main/2345", pattern(100, round));
        const std::string id = hosts.courier.push(hosts.here, "main", "main");
        CHECK(hosts.courier.moved_bytes < 400 * kib);
        CHECK(hosts.courier.pull(hosts.there, "main", id, "main") == "");
        CHECK(hosts.courier.moved_bytes < 400 * kib);
    }
    Lineage& lineage = hosts.there.store().lineage();
    const Sight sight = lineage.sight(lineage.find("main")->stamp);
    CHECK(line_of(sight.oldest()) == line_of(sight.newest()));
}

TEST_CASE("an interrupted pull goes on where it was") {
    TwoHosts hosts;
    hosts.here.put("main/large", pattern(12 * mib));
    const std::string id = hosts.courier.push(hosts.here, "main");
    CHECK(hosts.courier.pull(hosts.there, "main", id, "", 13) == "interrupted");
    hosts.there.reboot();
    CHECK(hosts.there.list("main").empty());
    CHECK(hosts.there.branch("list -l").contains("unfinished pull"));
    CHECK(hosts.courier.pull(hosts.there, "main", id) == "");
    CHECK(hosts.courier.moved_bytes < 6 * mib);
    CHECK((hosts.there.get("main/large") == pattern(12 * mib)));
}

TEST_CASE("a push that was given up doesn't become the base of a pull that goes on") {
    TwoHosts hosts;
    hosts.add_files(0, 3);
    const std::string id = hosts.courier.push(hosts.here, "main");
    CHECK(hosts.courier.pull(hosts.there, "main", id, "", 2) == "interrupted");
    CHECK(hosts.there.run({"transfer", "send", "main"}) == "");
    CHECK(hosts.courier.pull(hosts.there, "main", id) == "");
    CHECK(standing_of(hosts.there, "main").first == "same");
}

TEST_CASE("what is private never travels, and a pull keeps it") {
    TwoHosts hosts;
    Mounted& here = hosts.here;
    here.put("main/key", "secret one");
    here.order("unversioned key");
    here.put("main/cut", "kept, secret two");
    volume::Node& cut = here.open("main/cut");
    must(here->resize(cut, 4));
    here->close(cut);
    here.put("main/removed", "secret three");
    volume::Node& removed = here.open("main/removed");
    here.remove("main/removed");
    here.order("fork main scratch --volatile");
    here.order("snapshot scratch of-scratch");
    CHECK(here.branch("list -l").contains("snapshot of scratch, which never travels"));
    hosts.carry("");
    here->close(removed);
    for (const auto& [hash, object] : hosts.courier.objects) {
        CHECK(!object.contains("secret"));
    }
    CHECK(!here.run({"transfer", "list"}).contains("scratch"));
    CHECK(here.run({"transfer", "send", "scratch"}).ends_with("never travels"));

    hosts.there.put("main/key", "theirs");
    const std::string id = hosts.courier.push(hosts.there, "main", "main");
    CHECK(hosts.courier.pull(here, "main", id, "main") == "");
    CHECK(here.get("main/key") == "secret one");
    CHECK(here.get("main/" + here.list("main").back()) == "theirs");
    here.environment.warnings.clear();
    CHECK(here.faults() == "");
}

TEST_CASE("an unversioned file and its directory keep their attributes in an unrelated version") {
    TwoHosts hosts(4 * mib);
    Mounted& there = hosts.there;
    there.make_directory("main/etc");
    there.put("main/etc/key");
    const auto with = [&](const char* path, auto use) {
        volume::Node& node = there.open(path);
        use(node);
        there->close(node);
    };
    for (const char* path : {"main/etc", "main/etc/key"}) {
        with(path, [&](volume::Node& node) {
            must(there->set_extended(node, "user.a", pattern(3000), 0));
        });
    }
    there.order("unversioned etc/key");
    hosts.courier.push(there, "main");
    hosts.here.order("create other");
    CHECK(hosts.courier.pull(there, "main", hosts.courier.push(hosts.here, "other")) == "");
    for (const char* path : {"main/etc", "main/etc/key"}) {
        with(path, [&](volume::Node& node) {
            CHECK((there->get_extended(node, "user.a") == pattern(3000)));
        });
    }
    CHECK(there.faults() == "");
}

TEST_CASE("a pull replaces no change, and no branch that is in use") {
    TwoHosts hosts;
    hosts.add_files(0, 3);
    hosts.carry("");
    hosts.add_files(3, 4);
    const std::string id = hosts.courier.push(hosts.here, "main", "main");
    volume::Node& open = hosts.there.open("main/1");
    CHECK(hosts.courier.pull(hosts.there, "main", id, "main") == "failed: \"main\" is in use");
    must(hosts.there.write(open, 0, "mine"));
    hosts.there->close(open);
    CHECK(hosts.courier.pull(hosts.there, "main", id, "main").ends_with("not been pushed"));
    CHECK(hosts.there.run({"transfer", "withdraw", "main"}).ends_with("not been pushed"));
    CHECK(hosts.courier.pull(hosts.there, "theirs", id, "main") == "");
    CHECK(hosts.there.branch("diff main theirs") == "M /1\nA /3\n");
    CHECK(hosts.there.run({"transfer", "withdraw", "theirs"}) == "");
    hosts.there.order("delete main");
    CHECK(standing_of(hosts.there, "theirs").first == "");
    const auto [state, mark] = standing_of(hosts.there, "main");
    CHECK(state == "departed");
    hosts.there.order("create main");
    CHECK(standing_of(hosts.there, "main").second == mark);
}

TEST_CASE("a changed version steps aside, and its unversioned files stay with the name") {
    TwoHosts hosts;
    hosts.add_files(0, 3);
    hosts.carry("");
    hosts.add_files(3, 4);
    const std::string id = hosts.courier.push(hosts.here, "main", "main");
    hosts.there.put("main/mine", "mine");
    hosts.there.put("main/key", "key");
    hosts.there.order("unversioned key");
    CHECK(hosts.courier.pull_beside(hosts.there, "main", id, "main").ends_with("exists already"));
    CHECK(hosts.courier.pull_beside(hosts.there, "main", id, "aside") == "");
    CHECK(hosts.there.branch("diff aside main") == "A /3\nD /mine\n");
    CHECK(hosts.there.branch("unversioned") == "/key\n");
    CHECK(standing_of(hosts.there, "aside") == std::pair<std::string, std::string>("new", ""));
    CHECK(standing_of(hosts.there, "main").first == "same");
    CHECK(hosts.there.faults() == "");
}

TEST_CASE("two hosts that delete a snapshot's branch agree on the snapshot") {
    TwoHosts hosts;
    hosts.add_files(0, 3);
    hosts.carry("");
    hosts.here.order("snapshot main then");
    CHECK(hosts.courier.pull(hosts.there, "then", hosts.courier.push(hosts.here, "then")) == "");
    hosts.add_files(3, 4);
    hosts.here.order("delete main");
    hosts.there.order("delete main");
    CHECK(hosts.courier.push(hosts.here, "then") == hosts.courier.push(hosts.there, "then"));
}

TEST_CASE("a snapshot that comes without its branch is not open to more apps") {
    TwoHosts hosts;
    Mounted& there = hosts.there;
    const auto rights = [&](std::string_view app, std::string_view path) {
        return there->format().rights_of(app, there.root(), path);
    };
    there.order("delete main");
    there.order("create main");
    hosts.here.order("rights main owner=all");
    hosts.here.order("snapshot main old");
    CHECK(hosts.courier.pull(there, "old", hosts.courier.push(hosts.here, "old")) == "");
    CHECK(rights("guest", "old") == 0);
    there.order("fork old copy");
    CHECK(rights("guest", "copy") == 0);
    there.order("rights copy guest=read");
    there.order("delete main");
    CHECK(there.branch("fork copy main", "guest").ends_with("a snapshot's branch"));
    CHECK(standing_of(there, "old").first == "same");
    hosts.carry("");
    CHECK(rights("owner", "old") == fs::all_rights);
    CHECK(rights("guest", "old") == 0);
}

TEST_CASE("a pull that doesn't fit leaves the store as it was, and a full one can push") {
    TwoHosts hosts;
    hosts.here.put("main/large", pattern(6 * mib));
    Mounted small(make_store(4 * mib), lobby);
    CHECK(hosts.courier.pull(small, "main", hosts.courier.push(hosts.here, "main")) ==
          "failed: the store is full");
    volume::Node& file = small.open("main/filler", protocol::open_create);
    CHECK(must(small.write(file, 0, pattern(4 * mib))) > 2 * mib);
    small->close(file);
    CHECK(hosts.courier.pull(hosts.there, "main", hosts.courier.push(small, "main")) == "");
    CHECK(small.faults() == "");
}

TEST_CASE("a push frees a store in which removing what was pushed has used up the room") {
    Mounted volume(make_store(2 * mib), lobby);
    const auto name = [](int number) { return "main/" + std::to_string(number); };
    int count = 0;
    while (const Result<volume::Node*> file = volume.try_open(name(count), protocol::open_create)) {
        volume->close(**file);
        ++count;
    }
    Courier courier;
    courier.push(volume, "main");
    while (volume->remove(volume.root(), name(count - 1), protocol::kind_file)) {
        REQUIRE(--count != 0);
    }
    courier.push(volume, "main", "main");
    volume.remove(name(count - 1));
    CHECK(volume.faults() == "");
}

TEST_CASE("a damaged store sends its sound versions, as they would have gone before") {
    TwoHosts hosts(8 * mib);
    Mounted& here = hosts.here;
    hosts.add_files(0, 60);
    hosts.carry("");
    here.order("fork main test");
    hosts.courier.push(here, "test", "main");
    here.put("main/new", "not yet pushed");
    here.put("main/removed", "secret");
    here.open("main/removed");
    here.remove("main/removed");
    must(here->stop());
    Mounted cut(here.disk, {.keys = {"branch=test"}});
    cut.put("new");
    cut.remount();
    Disk disk = cut.disk;
    const Run& run = cut.store().index().runs().front();
    disk.poke(run.segments.front().spans.front().offset() + 30, "damage");

    Mounted damaged(disk, lobby);
    CHECK(standing_of(damaged, "test").first == "changed");
    CHECK(damaged.run({"transfer", "send", "test"}) + damaged.run({"transfer", "next"}) ==
          "failed: the store is damaged, or its device has failed");
    const std::string id = hosts.courier.send(damaged, "main", "main");
    CHECK(damaged.run({"transfer", "sent", "main", id}).ends_with("read-only"));
    CHECK(damaged.disk.writes == disk.writes);
    Mounted sound(cut.disk, lobby);
    CHECK(Courier(hosts.courier).push(sound, "main", "main") == id);
    CHECK(hosts.courier.pull(hosts.there, "main", id, "main") == "");
    CHECK(hosts.there.get("main/new") == "not yet pushed");
}

TEST_CASE("no object harms the store that it is pulled into") {
    TwoHosts hosts(8 * mib);
    std::mt19937 random(1);
    for (int step = 0; step < 60; ++step) {
        scribble(hosts.here, "main", random);
    }
    const std::string id = hosts.courier.push(hosts.here, "main");
    std::size_t refused = 0;
    for (std::size_t round = 0; round < 100 * model_seeds(1); ++round) {
        Courier spoilt = hosts.courier;
        std::string& object =
            std::next(spoilt.objects.begin(), random() % spoilt.objects.size())->second;
        const std::size_t body = 4 + load<std::uint32_t>(object) * sizeof(Hash);
        object[body + random() % std::min<std::size_t>(object.size() - body, 400)] ^=
            1 << random() % 8;
        refused += spoilt.pull(hosts.there, "spoilt", id).empty() ? 0 : 1;
        hosts.there.branch("delete spoilt");
    }
    CHECK(refused != 0);
    hosts.there.tidy();
    CHECK(hosts.there.faults() == "");

    for (auto& [hash, object] : hosts.courier.objects) {
        if (unpack_cover(object)) {
            object[4 + sizeof(Hash) + 1] = 2;
        }
    }
    CHECK(hosts.courier.pull(hosts.there, "newer", id)
              .starts_with("failed: its objects have format 2"));
}

} // namespace
} // namespace store::test
