// Bytes, sizes, times, routes and space.
#include "tests/fat/mounted.h"

namespace fat::test {
namespace {

// Leaves other bytes in every cluster.
void soil(Mounted& volume) {
    volume.put("dirt", std::string(volume.free_blocks() * volume.geometry.cluster_size, 'D'));
    volume.remove("dirt");
}

TEST_CASE("appending keeps the old bytes, and the neighbour's") {
    for (const std::size_t size : {0, 1, 511, 512, 513}) {
        Mounted volume(floppy());
        volume.put("f", pattern(size));
        volume.put("neighbour", pattern(600, 1));
        volume.remount();
        must(volume.write(volume.open("f"), size, pattern(700, 2)));
        CHECK(volume.fsck() == "");
        CHECK(volume.get("f") == pattern(size) + pattern(700, 2));
        CHECK(volume.get("neighbour") == pattern(600, 1));
    }
}

TEST_CASE("a gap reads as zeros, whatever its clusters held") {
    Mounted volume(floppy());
    soil(volume);
    volume.put("f", pattern(400));
    Node& file = volume.open("f");
    must(volume->resize(file, 10));
    CHECK(must(volume.write(file, 9000, "")) == 0);
    CHECK(volume.stat("f").size == 10);
    must(volume.write(file, 2000, "x"));
    must(volume->resize(file, 5000));
    CHECK(volume.fsck() == "");
    CHECK(volume.get("f") == pattern(10) + std::string(1990, '\0') + "x" + std::string(2999, '\0'));
}

TEST_CASE("a directory that grows into old data has no phantom entries") {
    Mounted volume(floppy());
    soil(volume);
    volume.make_directory("d");
    for (int number = 0; number < 40; ++number) {
        volume.put("d/a rather long name " + std::to_string(number));
    }
    CHECK(volume.fsck() == "");
    CHECK(volume.list("d").size() == 40);
}

TEST_CASE("a file ends at 4 GiB - 1") {
    Mounted volume(Disk(5000 * mib), {.format = true});
    volume.put("f", "start");
    Node& file = volume.open("f");
    CHECK(error_of(volume.write(file, max_file_size, "x")) == Error::file_too_large);
    CHECK(error_of(volume.write(file, Offset{1} << 32, "x")) == Error::file_too_large);
    CHECK(error_of(volume->resize(file, max_file_size + 1)) == Error::file_too_large);
    CHECK(must(volume.write(file, max_file_size - 3, "ending")) == 3);
    volume.remount();
    CHECK(volume.stat("f").size == max_file_size);
    CHECK(must(volume.try_read(volume.open("f"), 0, 5)) == "start");
    CHECK(must(volume.try_read(volume.open("f"), max_file_size - 3, 9)) == "end");
}

TEST_CASE("the last cluster is usable, and a full volume stays sound") {
    for (const Disk& disk : {floppy(), mkfs(2070 * kib, "-F12 -s1 -a -g1/1"), fat16()}) {
        Mounted volume(disk);
        const Offset room = volume.free_blocks() * volume.geometry.cluster_size;
        Node& file = volume.open("f", protocol::open_create);
        CHECK(error_of(volume->resize(file, room + 1)) == Error::no_space);
        CHECK(error_of(volume.write(file, room, "x")) == Error::no_space);
        CHECK(must(volume.write(file, 0, pattern(room + 9))) == room);
        CHECK(error_of(volume.write(file, room, "x")) == Error::no_space);
        CHECK(error_of(volume->make_directory(volume.root(), "d")) == Error::no_space);
        CHECK(volume.fsck() == "");
        CHECK(volume.get("f") == pattern(room));
        volume.put("f", pattern(room, 1));
        CHECK(volume.fsck() == "");
    }
}

TEST_CASE("the free count is exactly what can be written, and reads nothing after a change") {
    for (const Disk& disk : {fat16(), mkfs(200 * mib, "-F32 -s1")}) {
        Mounted volume(disk);
        const Offset cluster = volume.geometry.cluster_size;
        volume.put("kept", pattern(5 * cluster));
        volume.put("across the end", pattern(200 * cluster));
        volume.offline([&] {
            volume.set_table(Cluster{300},
                             volume.geometry.type == Type::fat16 ? 0xfff7 : 0xffffff7);
        });
        for (const std::uint32_t end : {400, 100}) {
            volume.offline([&] { volume.disk.cut_to(volume.geometry.offset_of(Cluster{end})); });
            REQUIRE(volume->format().traits.exact_space);
            volume.remove(end == 400 ? "kept" : "across the end");
            const Offset before = volume.disk.bytes_read;
            const Offset room = volume.free_blocks() * cluster;
            CHECK(volume.disk.bytes_read == before);
            Node& file = volume.open("f", protocol::open_create);
            CHECK(must(volume.write(file, 0, pattern(room + 1))) == room);
            CHECK(volume.free_blocks() == 0);
            volume->close(file);
            volume.remove("f");
        }
    }
}

TEST_CASE("the last slots of a fixed root are usable, even across sectors") {
    Mounted volume(mkfs(1 * mib, "-r48 -a"));
    for (int number = 0; number < 15; ++number) {
        volume.put("three slots for " + std::to_string(number));
    }
    for (const char* name : {"A", "B", "C"}) {
        volume.put(name);
    }
    CHECK(error_of(volume.try_open("D", protocol::open_create)) == Error::no_space);
    CHECK(error_of(volume->make_directory(volume.root(), "D")) == Error::no_space);
    must(volume.rename("A", "Z"));
    // The first sector's last slot, and the second's first three.
    volume.remove("Z");
    volume.remove("three slots for 5");
    volume.put("a name that is in need of four slots");
    CHECK(volume.fsck() == "");
    CHECK(volume.list().size() == 17);
}

TEST_CASE("a removed file lives until its last close") {
    Mounted volume(floppy());
    const Offset all = volume.free_blocks();
    volume.put("f", pattern(1024));
    Node& file = volume.open("f");
    volume.remove("f");
    must(volume.write(file, 1024, "more"));
    soil(volume);
    volume.put("f");
    CHECK(volume.stat("f").identity != volume->attributes(file).identity);
    CHECK(must(volume.try_read(file, 0, 2000)) == pattern(1024) + "more");
    CHECK(volume.free_blocks() == all - 3);
    SUBCASE("closed") {
        volume->close(file);
        CHECK(volume.free_blocks() == all);
    }
    SUBCASE("still open at the stop") {}
    CHECK(volume.fsck() == "");
}

TEST_CASE("a new file skips holes that are too small for it") {
    Mounted volume(fat16());
    for (const char* name : {"a", "b", "c"}) {
        volume.put(name, pattern(1024));
    }
    volume.remove("b");
    volume.remount();
    volume.put("big", pattern(5000));
    CHECK(must(volume->place(volume.open("big"), 0, false, 100)).extents.size() == 1);
}

TEST_CASE("a placement covers the file's bytes and no others") {
    Mounted volume(fat16());
    Node& file = volume.open("f", protocol::open_create);
    Node& other = volume.open("other", protocol::open_create);
    const std::string contents = pattern(99 * 512 + 10);
    for (Offset offset = 0; offset < contents.size(); offset += 512) {
        must(volume.write(file, offset, contents.substr(offset, 512)));
        must(volume.write(other, offset, std::string(512, 'o')));
    }
    const auto bytes_at = [&volume](const volume::Placement& placement) {
        std::string bytes;
        for (const fs::Extent& extent : placement.extents) {
            bytes += volume.disk.peek(extent.offset, extent.length);
        }
        return bytes;
    };
    CHECK(bytes_at(must(volume->place(file, 700, false, 100))) == contents);
    const volume::Placement part = must(volume->place(file, 700, false, 2));
    CHECK(part.start == 700);
    CHECK(bytes_at(part) == contents.substr(700, 836));
    CHECK(must(volume->place(file, contents.size(), false, 100)).extents.empty());
}

TEST_CASE("routes are taken back before a file is cut, and asked before its time is used") {
    struct Giver final : volume::Presenter {
        Giver(Mounted& volume, Node& file) : volume(volume), file(file) { file.presenter = this; }
        void take_routes_back(fs::Extent /*range*/) override {
            sizes_when_taken.push_back(file.entry.size);
        }
        void report_writes() override {
            if (std::exchange(written, false)) {
                must(volume->note_written(file));
            }
        }
        Mounted& volume;
        Node& file;
        std::vector<Offset> sizes_when_taken;
        bool written = false;
    };
    Mounted volume(floppy());
    volume.put("f", pattern(2000));
    Giver giver(volume, volume.open("f"));
    must(volume->resize(giver.file, 3000));
    must(volume->resize(giver.file, 2999));
    volume.put("f");
    CHECK(giver.sizes_when_taken == std::vector<Offset>{3000, 2999});

    volume.environment.time += 60 * second;
    giver.written = true;
    CHECK(volume.stat("f").modified == volume.environment.time);
    giver.written = true;
    must(volume->set_times(giver.file, protocol::time_keep, 1'000'000'000 * second));
    CHECK(volume.stat("f").modified == 1'000'000'000 * second);
}

TEST_CASE("times are stored as local time, and clamped to FAT's years") {
    Mounted volume(floppy(), {.keys = {"zone=43200"}});
    volume.environment.time += second + 230'000'000;
    volume.put("F");
    volume.remount();
    const auto entry = volume.disk.get<ShortSlot>(volume.root_slot(0));
    CHECK(entry.modified_date == (44 << 9 | 3 << 5 | 1));
    CHECK(entry.modified_time == (0 << 11 | 30 << 5 | 5));
    CHECK(volume.stat("F").created == volume.environment.time);
    CHECK(volume.stat("F").modified == 1'709'209'810 * second);

    const Calendar utc("0");
    CHECK(utc.decode({}) == 315'532'800 * second);
    CHECK(utc.decode(utc.encode(INT64_MIN)) == 315'532'800 * second);
    CHECK(utc.decode(utc.encode(INT64_MAX)) / second == 4'354'819'199);
    CHECK(utc.decode({.date = 120 << 9 | 3 << 5 | 1}) == 4'107'542'400 * second); // 2100-03-01
}

TEST_CASE("a directory's time follows its names") {
    Mounted volume(floppy());
    volume.make_directory("d");
    volume.environment.time += 10 * second;
    volume.put("d/f");
    volume.remount();
    CHECK(volume.stat("d").modified == volume.environment.time);
}

TEST_CASE("the read-only attribute protects a file's bytes") {
    Mounted volume(floppy());
    volume.put("F", "text");
    volume.offline([&] { volume.disk.set(volume.root_slot(0) + 11, attribute_read_only); });
    CHECK(volume.stat("F").flags == protocol::attribute_read_only);
    CHECK(error_of(volume->open(volume.root(), "F", fs::all_rights, 0)) == Error::access_denied);
    CHECK(error_of(volume.try_open("F", protocol::open_truncate)) == Error::access_denied);
    CHECK(volume.get("F") == "text");
}

TEST_CASE("the read-only attribute can be set and cleared, and is stored") {
    Mounted volume(floppy());
    volume.put("F", "text");
    for (const bool read_only : {true, false}) {
        must(volume->set_attributes(volume.open("F"), protocol::field_mode,
                                    {.mode = read_only ? 0444U : 0644U}));
        volume.remount();
        CHECK(volume.stat("F").flags == (read_only ? protocol::attribute_read_only : 0));
    }
    volume.make_directory("D");
    must(volume->set_attributes(volume.open("D"), protocol::field_mode, {.mode = 0555}));
    CHECK((volume.open("D").entry.attributes & attribute_read_only) == 0);
}

TEST_CASE("what FAT can't store is refused as Linux's vfat refuses it, and nothing is written") {
    Mounted volume(floppy());
    volume.put("F", "text");
    volume.remount();
    const std::size_t writes = volume.disk.writes;
    volume::Node& root = volume.root();
    Node& file = volume.open("F");
    for (const auto& refused :
         {volume->make_node(root, "l", protocol::kind_symbolic_link, 0, "F"),
          volume->make_node(root, "p", protocol::kind_fifo, 0, ""),
          volume->link(root, "F", root, "G"),
          volume->set_attributes(file, protocol::field_owner, {.owner = 1000}),
          volume->set_attributes(file, protocol::field_group, {.group = 1000}),
          volume->set_attributes(file, protocol::field_mode, {.mode = 04755})}) {
        CHECK(error_of(refused) == Error::not_permitted);
    }
    for (const auto& refused :
         {volume->set_extended(file, "user.a", "b", 0), volume->punch(file, {0, 1}),
          volume->allocate(file, {0, 5}, protocol::allocate_keeps_size)}) {
        CHECK(error_of(refused) == Error::not_supported);
    }
    must(volume->set_attributes(file, protocol::field_owner | protocol::field_group, {}));
    CHECK(volume.disk.writes == writes);
    CHECK(volume->spell("Caf\u00e9. /.../a.b .") == "CAF\u00c9/.../A.B");
}

TEST_CASE("allocating takes the room at once or not at all, and shows no old bytes") {
    Mounted volume(floppy());
    volume.put("old", pattern(volume.free_blocks() * 512));
    volume.remove("old");
    volume.put("F", "start");
    Node& file = volume.open("F");
    const Offset free = volume.free_blocks();
    CHECK(error_of(volume->allocate(file, {0, (free + 1) * 512 + 1}, 0)) == Error::no_space);
    CHECK(error_of(volume->allocate(file, {max_file_size, 1}, 0)) == Error::file_too_large);
    must(volume->allocate(file, {1, 4}, protocol::allocate_keeps_size));
    must(volume->allocate(file, {0, 2}, 0));
    CHECK(volume.get("F") == "start");
    CHECK(volume.free_blocks() == free);

    must(volume->allocate(file, {free * 512, 512}, 0));
    CHECK(volume.free_blocks() == 0);
    CHECK(volume.write(file, (free + 1) * 512 - 1, "!") == 1);
    volume->close(file);
    CHECK(volume.fsck() == "");
    CHECK(volume.get("F") == "start" + std::string((free + 1) * 512 - 6, '\0') + "!");
}

} // namespace
} // namespace fat::test
