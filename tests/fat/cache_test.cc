// What stays in memory, and what a lookup costs when not all of it does.
#include "tests/fat/mounted.h"

namespace fat::test {
namespace {

// File `number` of a volume whose files are dealt to its directories in turn.
struct Dealt : Mounted {
    Dealt(int directories, int files)
        : Mounted(mkfs(32 * mib, "-F16 -r1024")), directories(directories) {
        for (int number = 0; number < files; ++number) {
            if (number < directories) {
                make_directory(std::to_string(number));
            }
            put(path(number));
            identities.push_back(stat(path(number)).identity);
        }
    }

    [[nodiscard]] std::string path(int number) const {
        return std::to_string(number % directories) + "/holiday picture " + std::to_string(number) +
               ".jpg";
    }
    void remount_with(std::size_t free_memory) {
        offline([&] { environment.memory = free_memory; });
    }
    // The bytes that are read to look each file up.
    Offset go_round() {
        const Offset before = disk.bytes_read;
        std::size_t wrong = 0;
        for (int number = 0; number < std::ssize(identities); ++number) {
            wrong += stat(path(number)).identity != identities[number] ? 1 : 0;
        }
        CHECK(wrong == 0);
        return disk.bytes_read - before;
    }

    const int directories;
    std::vector<std::uint64_t> identities;
};

constexpr Offset entry_size = 3 * Offset{slot_size};

TEST_CASE("past the cache's limit, a lookup reads at most its own entry") {
    Dealt volume(3, 3000);
    volume.remount_with(3 * mib);
    volume.go_round();
    CHECK(volume.go_round() == 0);

    volume.remount_with(1 * mib);
    volume.go_round();
    const Offset read = volume.go_round();
    CHECK(read > 0);
    CHECK(read <= 3000 * entry_size);
    const Offset before = volume.disk.bytes_read;
    CHECK(volume.stat("1/absent").kind == protocol::kind_absent);
    CHECK(must(volume->format().name_hashes(volume.open("2"))).size() == 2000);
    CHECK(volume.disk.bytes_read == before);
    CHECK(volume.list("0").size() == 1000);

    must(volume.rename(volume.path(0), "1/moved"));
    volume.identities[0] = 0;
    const std::uint64_t moved = volume.stat("1/moved").identity;
    for (const char* directory : {"0", "2", "0", "2"}) {
        volume.list(directory);
    }
    CHECK(volume.stat("1/moved").identity == moved);
    CHECK(volume.fsck() == "");
}

TEST_CASE("a cycle that is a little too long for the cache still mostly hits") {
    Dealt volume(1000, 1000);
    volume.remount_with(2400 * kib);
    const Offset cold = volume.go_round();
    Offset warm = 0;
    for (int round = 0; round < 4; ++round) {
        warm += volume.go_round();
    }
    CHECK(warm > 0);
    CHECK(warm < 4 * cold / 2);
}

TEST_CASE("an entry that has changed on the device since it left memory is damage") {
    Mounted volume(floppy(), {.keys = {"cache_bytes=1"}});
    volume.put("ONE");
    must(volume->sync());
    volume.disk.poke(volume.root_slot(0), "TWO");
    CHECK(error_of(volume.try_open("ONE")) == Error::input_output);
    CHECK(volume.environment.warnings.contains("has changed on the device"));
}

TEST_CASE("idle directories leave memory, and those with open files stay") {
    Mounted volume(fat16(), {.keys = {"cache_bytes=32768"}});
    volume.make_directory("kept");
    Node& file = volume.open("kept/f", protocol::open_create);
    for (int number = 0; number < 200; ++number) {
        volume.make_directory(std::to_string(number));
        volume.put(std::to_string(number) + "/f", "text");
    }
    const Offset before = volume.disk.bytes_read;
    CHECK(&volume.open("kept/f") == &file);
    CHECK(volume.disk.bytes_read == before);
    CHECK(volume.list("0") == Names{"f"});
    CHECK(volume.disk.bytes_read > before);
    CHECK(volume.fsck() == "");
}

} // namespace
} // namespace fat::test
