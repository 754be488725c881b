// Full volumes, and the space that comes back.
#include "tests/store/mounted.h"

namespace store::test {
namespace {

std::string name_of(int number) {
    return "file with a rather long name " + std::to_string(number);
}

// Gives how many files it made, the last perhaps only in part.
int fill(Mounted& volume, std::size_t size) {
    for (int count = 0;; ++count) {
        const Result<volume::Node*> node = volume.try_open(name_of(count), protocol::open_create);
        if (!node) {
            REQUIRE(node.error() == Error::no_space);
            return count;
        }
        const Result<std::size_t> written = volume.write(**node, 0, pattern(size, count));
        volume->close(**node);
        if (written != size) {
            REQUIRE(error_of(written).value_or(Error::no_space) == Error::no_space);
            return count + 1;
        }
    }
}

TEST_CASE("a full volume refuses to grow, and can still delete all") {
    for (const std::size_t size : {0, 5000, 300'000}) {
        CAPTURE(size);
        Mounted volume(make_store(size == 0 ? 2 * mib : 4 * mib));
        const Offset empty = volume.free_blocks();
        const int count = fill(volume, size);
        CHECK(volume.free_blocks() == 0);
        volume.remount();
        for (int number = 0; number < count; ++number) {
            volume.remove(name_of(number));
        }
        volume.tidy();
        CHECK(volume.free_blocks() + 16 >= empty);
        CHECK(volume.faults() == "");
    }
}

TEST_CASE("a full store comes to rest") {
    Mounted volume(make_store(2 * mib), tight);
    fill(volume, 5000);
    for (int round = 0; round < 2; ++round) {
        must(volume->set_times(volume.root(), round, round));
        volume.remount();
        volume.store().index().merge_all();
        for (int step = 0; must(volume.store().tidy()); ++step) {
            REQUIRE(step < 100);
        }
    }
}

TEST_CASE("what only a snapshot holds comes back when that is removed, also on a full volume") {
    Mounted volume(make_store(4 * mib));
    volume.put("large", pattern(2 * mib));
    volume.order("snapshot main old");
    const int count = fill(volume, 5000);
    volume.remove("large");
    CHECK(volume.free_blocks() == 0);
    volume.order("delete old");
    volume.put("again", pattern(2 * mib - 64 * kib));
    CHECK(volume.list().size() == count + 1);
    CHECK(volume.faults() == "");
}

// What a snapshot shares is not freed, and each record that is removed needs another to hide it.
TEST_CASE("removals that use up the spare room stop, and the snapshot can still be deleted") {
    for (const std::string_view way : {"cut", "remove open", "remove"}) {
        CAPTURE(way);
        Mounted volume(make_store(20 * mib), {.keys = {"segment_leaves=2"}});
        volume::Node* file = &volume.open("sparse", protocol::open_create);
        for (Offset at = 0; volume.free_blocks() > 16; at += chunk_size) {
            must(volume->allocate(*file, {at, 1}, 0));
        }
        volume.order("snapshot main old");
        fill(volume, 5000);
        if (way == "cut") {
            must(volume->resize(*file, 0));
        } else {
            volume.remove("sparse");
        }
        if (way == "remove open") {
            volume.remount();
        } else {
            volume->close(*file);
        }
        CHECK(error_of(volume.rename(name_of(0), "moved")) == Error::no_space);
        volume.order("delete old");
        volume.put("again", "room");
        volume.tidy();
        CHECK(volume.faults() == "");
        if (way == "cut") {
            volume.put("sparse");
        }
        CHECK(volume.store().root().data_blocks < 100);
    }
}

TEST_CASE("a store that is full of names and has a snapshot gets all its room back") {
    Mounted volume(make_store(2 * mib));
    const int count = fill(volume, 0);
    for (int number = 0; !volume.branch("snapshot main old").empty(); ++number) {
        volume.remove(name_of(number));
    }
    for (int number = count - 1;
         volume->remove(volume.root(), name_of(number), protocol::kind_file);) {
        --number;
    }
    volume.order("delete old");
    for (const std::string& name : volume.list()) {
        volume.remove(name);
    }
    volume.put("again", pattern(mib));
    CHECK(volume.faults() == "");
}

TEST_CASE("files that grow in turn get ever longer extents") {
    Mounted volume(make_store(64 * mib));
    const std::array files{&volume.open("one", protocol::open_create),
                           &volume.open("two", protocol::open_create)};
    const std::string block = pattern(block_size);
    for (Offset at = 0; at < 4 * mib; at += block_size) {
        for (volume::Node* file : files) {
            must(volume.write(*file, at, block));
        }
    }
    for (volume::Node* file : files) {
        const volume::Placement route = must(volume->place(*file, 0, false, 64));
        CHECK(route.length == 4 * mib);
        CHECK(route.extents.size() <= 12);
    }
}

} // namespace
} // namespace store::test
