// The dirty mark, failing devices and damaged volumes.
#include "tests/fat/mounted.h"

namespace fat::test {
namespace {

bool is_dirty(const Mounted& volume) {
    return (volume.disk.get<std::uint8_t>(volume.geometry.state_offset) & 1) != 0;
}

TEST_CASE("only reading writes nothing") {
    Mounted volume(fat32());
    volume.put("f", "text");
    volume.remount();
    volume.disk.writes = 0;
    volume::Node& file =
        *must(volume->open(volume.root(), "f", fs::all_rights, protocol::open_create));
    must(volume->place(file, 0, false, 1));
    CHECK(volume.get("f") == "text");
    CHECK(volume.free_blocks() > 0);
    must(volume->sync());
    volume.remount();
    CHECK(volume.disk.writes == 0);
}

TEST_CASE("a read-only mount refuses every change") {
    Mounted volume(floppy());
    volume.put("f", "text");
    volume.options.read_only = true;
    volume.remount();
    volume.disk.writes = 0;
    volume::Node& root = volume.root();
    Node& file = volume.open("f");
    for (const auto error :
         {error_of(volume->open(root, "f", fs::all_rights, 0)), error_of(volume->resize(file, 0)),
          error_of(volume.try_open("g", protocol::open_create)), error_of(volume.rename("f", "g")),
          error_of(volume->make_directory(root, "d")), error_of(volume->set_times(file, 0, 0)),
          error_of(volume->remove(root, "f", protocol::kind_file)),
          error_of(volume.write(file, 0, "x")), error_of(volume->place(file, 0, true, 1))}) {
        CHECK(error == Error::read_only);
    }
    volume.remount();
    CHECK(volume.disk.writes == 0);
}

TEST_CASE("the volume is durably dirty before a write route, and clean after the stop") {
    for (const Disk& disk : {floppy(), fat16(), fat32()}) {
        Mounted volume(disk);
        volume.put("f", "text");
        volume.remount();
        CHECK(!is_dirty(volume));
        volume.disk.recording = true;
        must(volume->place(volume.open("f"), 0, true, 1));
        CHECK(is_dirty(volume));
        CHECK(volume.disk.events.back().bytes.empty());

        Mounted unplugged(volume.disk);
        CHECK(unplugged.environment.warnings.contains("not cleanly unmounted"));
        unplugged.put("g");
        unplugged.remount();
        CHECK(!is_dirty(unplugged));
        CHECK(volume.fsck() == "");
    }
}

TEST_CASE("many operations share two barriers, or three if they remove files") {
    for (const bool removing : {false, true}) {
        Mounted volume(fat16());
        volume.make_directory("d");
        volume.put("d/file number 0", "old");
        must(volume->sync());
        volume.disk.flushes = 0;
        for (int number = 0; number < 200; ++number) {
            volume.put("d/file number " + std::to_string(number), pattern(700));
            if (removing && number % 3 == 0) {
                volume.remove("d/file number " + std::to_string(number));
            }
        }
        must(volume->sync());
        CHECK(volume.disk.flushes == (removing ? 3 : 2));
    }
}

TEST_CASE("saving over a file reads nothing, and writes no more than its order needs") {
    for (const bool in_one_sector : {true, false}) {
        Mounted volume(fat16());
        volume.put("settings", "old");
        for (int number = 0; !in_one_sector && number < 40; ++number) {
            volume.put(std::to_string(number));
        }
        for (int round = 0; round < 3; ++round) {
            volume.disk.bytes_read = volume.disk.writes = volume.disk.flushes = 0;
            volume.put("new", "text");
            must(volume->sync());
            must(volume.rename("new", "settings"));
        }
        CHECK(volume.disk.bytes_read == 0);
        CHECK(volume.disk.writes == (in_one_sector ? 7 : 10));
        CHECK(volume.disk.flushes == 4);
        CHECK(volume.fsck() == "");
    }
}

TEST_CASE("a failed write or flush is never followed by a success") {
    for (bool Disk::* fault : {&Disk::failing_writes, &Disk::failing_flushes}) {
        Mounted volume(floppy());
        volume.put("f", "text");
        volume.disk.*fault = true;
        CHECK(error_of(volume->sync()) == Error::input_output);
        volume.disk.*fault = false;
        CHECK(error_of(volume->sync()) == Error::input_output);
        CHECK(error_of(volume->make_directory(volume.root(), "d")) == Error::input_output);
        CHECK(error_of(volume->stop()) == Error::input_output);
        CHECK(is_dirty(volume));
    }
}

TEST_CASE("a failed write of data leaves the file as it was") {
    Mounted volume(floppy());
    volume.put("f", "text");
    volume.disk.failing_writes = true;
    CHECK(error_of(volume.write(volume.open("f"), 4, pattern(5000))) == Error::input_output);
    volume.disk.failing_writes = false;
    CHECK(volume.fsck() == "");
    CHECK(volume.get("f") == "text");
}

TEST_CASE("a broken chain is named, makes the volume read-only, and spares other files") {
    const std::vector<std::pair<std::uint32_t, std::string>> faults = {
        {3, "loops"},
        {4, "loops"},
        {0, "free cluster"},
        {1, "leaves the volume"},
        {60000, "leaves the volume"},
        {0xfff7, "leaves the volume"},
        {0xffff, "larger than"},
    };
    for (const auto& fault : faults) {
        Mounted volume(fat16());
        volume.put("broken", pattern(4096));
        volume.put("sound", "text");
        volume.offline([&] { volume.set_table(Cluster{4}, fault.first); });
        volume.disk.writes = 0;
        CHECK(error_of(volume.try_get("broken")) == Error::input_output);
        CHECK(volume.environment.warnings.contains(fault.second));
        CHECK(volume.environment.warnings.contains("\"broken\""));
        CHECK(volume.get("sound") == "text");
        CHECK(error_of(volume.rename("sound", "x")) == Error::read_only);
        volume.remount();
        CHECK(volume.disk.writes == 0);
    }
}

TEST_CASE("a directory that contains itself is damage") {
    for (const std::uint16_t cluster : {0, 2}) {
        Mounted volume(fat16());
        volume.make_directory("A");
        volume.make_directory("A/B");
        const Offset entry = volume.geometry.offset_of(Cluster::first) + Offset{2} * slot_size;
        volume.offline([&] { volume.disk.set(entry + offsetof(ShortSlot, cluster_low), cluster); });
        CHECK(error_of(volume.try_open("A/B/B")) == Error::input_output);
    }
}

} // namespace
} // namespace fat::test
