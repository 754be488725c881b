// What a mount of a dirty volume repairs, and what it leaves alone.
#include <functional>

#include "servers/fat/rename_mark.h"
#include "tests/fat/mounted.h"

namespace fat::test {
namespace {

void mark_dirty(Mounted& volume) {
    volume.disk.set(volume.geometry.state_offset, BootExtension::state_dirty);
}

// Clusters 2 to 4 are A's, 5 to 7 B's, 8 D's, 9 SOUND's; 100 is lost.
void fill(Mounted& volume) {
    volume.put("A", pattern(1500, 1));
    volume.put("B", pattern(1500, 2));
    volume.make_directory("D");
    volume.put("SOUND", "text");
    volume.offline([&] { volume.set_table(Cluster{100}, 0xffff); });
}

TEST_CASE("on a dirty volume, damage is named and nothing is freed or written") {
    using Edit = std::function<void(Mounted&)>;
    const auto link = [](std::uint32_t from, std::uint32_t to) -> Edit {
        return [=](Mounted& volume) { volume.set_table(Cluster{from}, to); };
    };
    const auto start_at = [](std::uint32_t slot, std::uint16_t cluster) -> Edit {
        return [=](Mounted& volume) {
            volume.disk.set(volume.root_slot(slot) + offsetof(ShortSlot, cluster_low), cluster);
        };
    };
    const auto in_d = [](Offset offset, std::uint16_t value) -> Edit {
        return [=](Mounted& volume) {
            volume.disk.set(volume.geometry.offset_of(Cluster{8}) + offset, value);
        };
    };
    const auto in_root = [](Offset offset, std::uint8_t value) -> Edit {
        return [=](Mounted& volume) { volume.disk.set(volume.root_slot(0) + offset, value); };
    };
    const Edit change_second_copy = [](Mounted& volume) {
        const Geometry& geometry = volume.geometry;
        volume.disk.set(geometry.table_offset + geometry.table_size + 4, std::uint16_t{50});
    };
    const std::vector<std::pair<Edit, std::string>> faults = {
        {link(2, 0), "\"A\" runs into a free cluster"},
        {link(3, 0xffff), "\"A\" is larger than"},
        {link(3, 2), "\"A\" has a cluster chain that loops"},
        {link(2, 6), "\"B\" is cross-linked"},
        {link(4, 0), "\"A\" ends in a cluster that is free"},
        {link(4, 5), "from cluster 4 into one that is in use"},
        {link(8, 8), "\"D\" loops"},
        {start_at(1, 2), "\"B\" is cross-linked"},
        {start_at(2, 100), "\"D\" does not start as a directory does"},
        {start_at(2, 0), "\"D\" has no cluster"},
        {in_d(slot_size + offsetof(ShortSlot, cluster_low), 8), "\"D\" names another directory"},
        {change_second_copy, "disagree about cluster 2"},
        {in_root(offsetof(ShortSlot, attributes), attribute_label), "that holds cluster 2"},
    };
    for (const auto& fault : faults) {
        Mounted volume(fat16());
        fill(volume);
        volume.offline([&] {
            fault.first(volume);
            mark_dirty(volume);
            volume.disk.writes = 0;
        });
        CAPTURE(volume.environment.warnings);
        CHECK(volume.environment.warnings.contains(fault.second));
        if (fault.second.contains("cross-linked")) {
            CHECK(error_of(volume.try_get(fault.second.substr(1, 1))) == Error::input_output);
        }
        CHECK(volume.get("SOUND") == "text");
        CHECK(error_of(volume.rename("SOUND", "x")) == Error::read_only);
        volume.remount();
        CHECK(volume.disk.writes == 0);
    }
}

TEST_CASE("files behind a stray end mark in their own sector are not freed") {
    Mounted volume(fat16());
    fill(volume);
    volume.offline([&] {
        volume.disk.set(volume.root_slot(0), mark_end);
        mark_dirty(volume);
        volume.disk.writes = 0;
    });
    CHECK(volume.environment.warnings.contains("\"/\" hides an entry that holds cluster 5"));
    volume.remount();
    CHECK(volume.disk.writes == 0);
}

TEST_CASE("a lost cluster is freed on a dirty volume, and not looked for on a clean one") {
    Mounted volume(fat16());
    fill(volume);
    const Offset before = volume.free_clusters();
    CHECK(volume.environment.warnings == "");
    volume.offline([&] { mark_dirty(volume); });
    CHECK(volume.environment.warnings.contains("was repaired; clusters freed: 1\n"));
    CHECK(volume.free_clusters() == before + 1);
    CHECK(volume.disk.fsck() == "");
}

TEST_CASE("a repair that the device fails leaves the volume dirty and readable") {
    for (bool Disk::* fault : {&Disk::failing_writes, &Disk::failing_flushes}) {
        Mounted volume(fat16());
        fill(volume);
        volume.offline([&] {
            mark_dirty(volume);
            volume.disk.*fault = true;
        });
        CHECK(!volume.environment.warnings.contains("was repaired"));
        CHECK(volume.get("A") == pattern(1500, 1));
        CHECK(error_of(volume->sync()) == Error::input_output);
        volume.disk.*fault = false;
        CHECK(Mounted(volume.disk).environment.warnings.contains("was repaired"));
    }
}

TEST_CASE("empty files born at one instant are not taken for the two names of a rename") {
    Mounted volume(fat16());
    volume.make_directory("D");
    volume.put("A");
    volume.put("B");
    volume.remount();
    Disk left = volume.disk;
    volume.disk.recording = true;
    must(volume.rename("A", "D/A"));
    must(volume.rename("B", "D/B"));
    volume.remount();
    int marks = 0;
    for (const Disk::Event& event : volume.disk.events) {
        left.poke(event.offset, event.bytes);
        marks += has_rename_mark(left.get<ShortSlot>(volume.root_slot(2))) ? 1 : 0;
        Mounted after(left);
        CHECK(after.list().size() + after.list("D").size() == 3);
    }
    CHECK(marks > 0);
}

TEST_CASE("a rename keeps the date of access") {
    Mounted volume(floppy());
    volume.make_directory("D");
    volume.put("A");
    must(volume->set_times(volume.open("A"), 1'000'000'000 * second, protocol::time_keep));
    const Time accessed = volume.stat("A").accessed;
    must(volume.rename("A", "D/A"));
    volume.remount();
    CHECK(volume.stat("D/A").accessed == accessed);
}

} // namespace
} // namespace fat::test
