// Moving and removing names, and identities.
#include <set>

#include "tests/fat/mounted.h"

namespace fat::test {
namespace {

TEST_CASE("a moved directory's '..' names its new parent, and 0 for the root") {
    Mounted volume(fat32());
    for (const char* path : {"a", "b", "a/moved"}) {
        volume.make_directory(path);
    }
    const Offset dot_dot = volume.geometry.offset_of(volume.first_cluster("a/moved")) + slot_size;
    must(volume.rename("a/moved", "b/moved"));
    CHECK(volume.fsck() == "");
    CHECK(volume.geometry.cluster_of(volume.disk.get<ShortSlot>(dot_dot)) ==
          volume.first_cluster("b"));
    must(volume.rename("b/moved", "a"));
    CHECK(volume.fsck() == "");
    CHECK(volume.geometry.cluster_of(volume.disk.get<ShortSlot>(dot_dot)) == Cluster::none);
}

TEST_CASE("a path that was just walked follows its directories' moves and removal") {
    Mounted volume(floppy());
    for (const char* path : {"a", "a/b", "a/bc", "c"}) {
        volume.make_directory(path);
    }
    volume.put("a/b/file", "old");
    CHECK(volume.stat("a/bc/file").kind == protocol::kind_absent);
    CHECK(volume.get("a/b/file") == "old");
    Node& other = volume.open("c");
    CHECK(error_of(volume->status(other, "a/b/file")) == Error::not_found);
    volume->close(other);
    CHECK(volume.get("a/b/file") == "old");
    must(volume.rename("a", "d"));
    CHECK(error_of(volume.try_get("a/b/file")) == Error::not_found);
    CHECK(volume.stat("c/file").kind == protocol::kind_absent);
    must(volume->remove(volume.root(), "c", protocol::kind_directory));
    CHECK(error_of(volume.try_open("c/file", protocol::open_create)) == Error::not_found);
    CHECK(volume.canonical("D/B/FILE") == "d/b/file");
    CHECK(volume.canonical("D/B/New.") == "d/b/New");
}

TEST_CASE("rename and remove refuse what POSIX refuses") {
    Mounted volume(floppy());
    for (const char* path : {"a", "a/b", "empty"}) {
        volume.make_directory(path);
    }
    volume.put("file");
    CHECK(error_of(volume.rename("a", "A/b/c")) == Error::invalid_argument);
    CHECK(error_of(volume.rename("a", "a/b")) == Error::invalid_argument);
    CHECK(error_of(volume.rename("empty", "a")) == Error::not_empty);
    CHECK(error_of(volume.rename("a/b", "a")) == Error::not_empty);
    CHECK(error_of(volume.rename("file", "empty")) == Error::is_directory);
    CHECK(error_of(volume.rename("empty", "file")) == Error::not_directory);
    CHECK(error_of(volume.rename("missing", "x")) == Error::not_found);
    CHECK(error_of(volume.rename("file", "a:b")) == Error::invalid_argument);
    const auto remove = [&volume](const char* path, std::uint64_t kind) {
        return error_of(volume->remove(volume.root(), path, kind));
    };
    CHECK(remove("a", protocol::kind_directory) == Error::not_empty);
    CHECK(remove("empty", protocol::kind_file) == Error::is_directory);
    CHECK(remove("file", protocol::kind_directory) == Error::not_directory);
    CHECK(volume.fsck() == "");
    CHECK(volume.list() == Names{"a", "empty", "file"});
}

TEST_CASE("a rename can change only the case") {
    Mounted volume(floppy());
    volume.put("note.txt", "text");
    for (const char* name : {"NOTE.TXT", "NoTe.txt", "note.TXT"}) {
        must(volume.rename("note.txt", name));
        CHECK(volume.fsck() == "");
        CHECK(volume.list() == Names{name});
    }
    CHECK(volume.get("note.txt") == "text");
}

TEST_CASE("a rename to a file's own alias changes nothing") {
    Mounted volume(floppy());
    volume.put("a long name");
    must(volume.rename("a long name", "ALONGN~1"));
    CHECK(volume.list() == Names{"a long name"});
}

TEST_CASE("a rename over an open file leaves its bytes to those who have it") {
    Mounted volume(floppy());
    volume.put("settings.json", "old");
    volume.put("tmp", "new");
    Node& old = volume.open("settings.json");
    must(volume.rename("tmp", "settings.json"));
    CHECK(must(volume.try_read(old, 0, 9)) == "old");
    volume->close(old);
    CHECK(volume.fsck() == "");
    CHECK(volume.list() == Names{"settings.json"});
    CHECK(volume.get("settings.json") == "new");
}

TEST_CASE("a removed directory that is still open stays empty") {
    Mounted volume(floppy());
    volume.make_directory("d");
    volume.put("f");
    Node& directory = volume.open("d");
    must(volume->remove(volume.root(), "d", protocol::kind_directory));
    CHECK(error_of(volume->make_directory(directory, "x")) == Error::not_found);
    CHECK(error_of(volume->rename(volume.root(), "f", directory, "f")) == Error::not_found);
    volume->close(directory);
    CHECK(volume.fsck() == "");
}

TEST_CASE("an identity survives a remount and a rename, and is never shared") {
    Mounted volume(floppy());
    volume.make_directory("d");
    volume.put("f");
    const fs::Attributes before = volume.stat("f");
    volume.remount();
    must(volume.rename("f", "d/g"));
    CHECK(volume.stat("d/g").identity == before.identity);
    CHECK(volume.stat("d/g").generation == before.generation);
    volume.put("f");
    CHECK(volume.stat("f").identity != before.identity);
}

TEST_CASE("files that follow each other in one slot and one instant differ in generation") {
    Mounted volume(floppy());
    std::set<std::uint64_t> identities;
    std::set<std::uint64_t> generations;
    for (int round = 0; round < 300; ++round) {
        volume.put("f");
        identities.insert(volume.stat("f").identity);
        generations.insert(volume.stat("f").generation);
        volume.remove("f");
    }
    CHECK(identities.size() == 1);
    CHECK(generations.size() == 300);
}

TEST_CASE("a listing goes on from its position while entries are removed") {
    Mounted volume(floppy());
    for (int number = 0; number < 30; ++number) {
        volume.put("entry number " + std::to_string(number));
    }
    std::uint64_t position = 0;
    for (int number = 0; number < 30; ++number) {
        std::string first;
        must(volume->list(volume.root(), position, [&](auto name, const auto&, std::uint64_t next) {
            first = name;
            position = next;
            return false;
        }));
        volume.remove(first);
    }
    CHECK(volume.list().empty());
}

TEST_CASE("a directory holds 65,536 slots") {
    Mounted volume(mkfs(32 * mib, "-F16"));
    volume.make_directory("d");
    int count = 0;
    const auto create = [&volume](const std::string& name) {
        return volume.try_open("d/" + name, protocol::open_create).has_value();
    };
    while (create(std::string(190, 'x') + std::to_string(count))) {
        ++count;
    }
    CHECK(count == 4095);
    for (count = 0; create(std::to_string(count));) {
        ++count;
    }
    CHECK(count == 14);
    volume.remount();
    CHECK(volume.list("d").size() == 4095 + 14);
}

TEST_CASE(
    "a server's successor gives renamed files, and those in their places, the same identity") {
    Mounted volume(floppy());
    volume.make_directory("d");
    volume.put("f");
    must(volume.rename("f", "d/held"));
    const std::uint64_t held = volume.open("d/held").number;
    volume.put("f");
    const std::uint64_t newcomer = volume.open("f").number;
    for (std::size_t round = 0; round < volume::Identities::max_records + 10; ++round) {
        volume.put("passing");
        must(volume.rename("passing", "d/" + std::to_string(round)));
    }
    volume.remount(); // with the same keepsake
    CHECK(volume.stat("f").identity == newcomer);
    CHECK(volume.stat("d/held").identity == held);
    std::set<std::uint64_t> identities{newcomer};
    for (const std::string& name : volume.list("d")) {
        CHECK(identities.insert(volume.stat("d/" + name).identity).second);
    }
}

TEST_CASE("a volume is settled unless it has staged metadata or a removed file that is open") {
    Mounted volume(floppy());
    Node& file = volume.open("f", protocol::open_create);
    must(volume.write(file, 0, "text"));
    CHECK(!volume->settled());
    must(volume.commit());
    must(volume.write(file, 0, "next"));
    CHECK(volume->settled());
    volume.remove("f");
    must(volume.commit());
    CHECK(!volume->settled());
    volume->close(file);
    CHECK(volume->settled());
}

} // namespace
} // namespace fat::test
