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
