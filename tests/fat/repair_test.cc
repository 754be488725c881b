// What a mount of a dirty volume repairs, and what it leaves alone.
#include <functional>

#include "servers/fat/layout/rename_mark.h"
#include "tests/fat/mounted.h"

namespace fat::test {
namespace {

void mark_dirty(Mounted& volume) {
    volume.disk.set(volume.geometry.state_offset, BootExtension::state_dirty);
}

// As this server leaves a FAT16 volume.
void mark_own(Mounted& volume, Signature signature = Signature::tidy) {
    volume.disk.set<std::uint8_t>(volume.geometry.state_offset,
                                  std::to_underlying(signature) | BootExtension::state_dirty);
    volume.set_table(Cluster{1}, 0x7fff);
}

std::uint16_t entry_of(const Mounted& volume, Offset cluster) {
    return volume.disk.get<std::uint16_t>(volume.geometry.table_offset + 2 * cluster);
}

constexpr std::uint16_t own_end = 0xfffd;

// Clusters 2 to 4 are A's, 5 to 7 B's, 8 D's, 9 SOUND's; 100 is lost.
void fill(Mounted& volume) {
    volume.put("A", pattern(1500, 1));
    volume.put("B", pattern(1500, 2));
    volume.make_directory("D");
    volume.put("SOUND", "text");
    volume.offline([&] { volume.set_table(Cluster{100}, own_end); });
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
    const auto in_root = [](Offset offset, std::uint8_t value) -> Edit {
        return [=](Mounted& volume) { volume.disk.set(volume.root_slot(0) + offset, value); };
    };
    const std::vector<std::pair<Edit, std::string>> faults = {
        {link(2, 0), "\"A\" runs into a free cluster"},
        {link(3, 0xffff), "\"A\" is larger than"},
        {link(3, 2), "\"A\" has a cluster chain that loops"},
        {link(2, 6), "\"B\" is cross-linked"},
        {link(4, 0), "\"A\" ends in a cluster that is free"},
        {link(4, 5), "loops or is cross-linked at cluster 5"},
        {link(8, 8), "\"D\" loops"},
        {start_at(1, 2), "\"B\" is cross-linked"},
        {start_at(2, 100), "\"D\" does not start as a directory does"},
        {start_at(2, 0), "\"D\" has no cluster"},
        {in_root(offsetof(ShortSlot, attributes), attribute_label), "that holds cluster 2"},
    };
    for (const auto& fault : faults) {
        Mounted volume(fat16());
        fill(volume);
        volume.offline([&] {
            fault.first(volume);
            mark_own(volume);
            volume.disk.writes = 0;
        });
        CAPTURE(volume.environment.warnings);
        CHECK(volume.environment.warnings.contains(fault.second));
        if (fault.second.contains("\" is cross-linked")) {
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
    CHECK(volume.environment.warnings.contains("\"/\" has a gap"));
    volume.remount();
    CHECK(volume.disk.writes == 0);
}

TEST_CASE("a lost cluster of our own is freed after a cut, and not on a clean volume") {
    Mounted volume(fat16());
    fill(volume);
    const Offset before = volume.free_blocks();
    CHECK(volume.environment.warnings == "");
    volume.offline([&] { mark_own(volume); });
    CHECK(volume.environment.warnings.contains("was repaired; clusters freed: 1\n"));
    CHECK(volume.free_blocks() == before + 1);
    CHECK(complaints(volume.disk) == "");
}

TEST_CASE("what another system may have left is kept, through reads, writes and our own cuts") {
    using Edit = std::function<void(Mounted&)>;
    const auto chain = [](std::uint32_t after, std::uint32_t end) -> Edit {
        return [=](Mounted& volume) {
            volume.set_table(Cluster{after}, 10);
            volume.set_table(Cluster{10}, 11);
            volume.set_table(Cluster{11}, end);
            volume.disk.poke(volume.geometry.offset_of(Cluster{10}), pattern(1536, 3));
        };
    };
    const Edit nothing = [](Mounted&) {};
    const Edit own = [](Mounted& volume) { mark_own(volume); };
    // A recording with an end or without one, by itself or behind A's size.
    for (const Edit& record :
         {chain(100, 0xffff), chain(100, 12), chain(4, 0xffff), chain(4, 12)}) {
        for (const Edit& mark : {Edit(mark_dirty), own, nothing}) {
            Mounted volume(fat16());
            fill(volume);
            volume.offline([&] {
                volume.set_table(Cluster{100}, 0);
                record(volume);
                mark(volume);
                volume.disk.writes = 0;
            });
            const bool is_lost = entry_of(volume, 100) != 0;
            const bool breaks_off = entry_of(volume, 11) == 12;
            const std::uint8_t dirty =
                volume.disk.get<std::uint8_t>(volume.geometry.state_offset) & 1;
            CHECK(volume.get("B") == pattern(1500, 2));
            CHECK((volume.disk.writes == 0 || (!is_lost && !breaks_off)));
            if (!is_lost && breaks_off && dirty == 0) {
                CHECK(error_of(volume.try_open("new", protocol::open_create)) == Error::read_only);
                continue;
            }
            volume.put("new", pattern(5000));
            must(volume->sync());
            Mounted after_a_cut(volume.disk);
            after_a_cut.put("more", pattern(5000));
            for (Mounted* each : {&volume, &after_a_cut}) {
                each->remount();
                CHECK(each->get("new") == pattern(5000));
                CHECK(entry_of(*each, 10) == 11);
                CHECK(entry_of(*each, 11) == (breaks_off ? 12 : 0xffff));
                const std::size_t length = breaks_off ? 1536 : 1024;
                CHECK(each->disk.peek(each->geometry.offset_of(Cluster{10}), length) ==
                      pattern(length, 3));
                CHECK(!each->environment.warnings.contains("damaged"));
            }
            CHECK((volume.disk.get<std::uint8_t>(volume.geometry.state_offset) == dirty ||
                   (!is_lost && !breaks_off)));
        }
    }
}

// Any system's cut can break a chain off between two sectors of the table.
TEST_CASE("a signature that others have left in place lets no repair free their recording") {
    for (const bool has_hints : {false, true}) {
        Mounted volume(has_hints ? fat32() : fat16());
        volume.put("A", "text");
        must(volume->sync());
        Mounted later(volume.disk, {.read_only = true});
        later.options.read_only = false;
        later.offline([&] {
            later.set_table(Cluster{254}, 255);
            later.set_table(Cluster{255}, 256);
            if (has_hints) { // fsck.fat counted anew, and the camera set both dirty marks
                later.disk.set(later.geometry.info_offset + offsetof(InfoSector, free_clusters),
                               std::uint32_t{1000});
            } else { // fsck.fat cleared both, and the camera set one
                later.set_table(Cluster{1}, 0xffff);
            }
            later.disk.writes = 0;
        });
        CHECK(later.environment.warnings.contains("is kept"));
        CHECK(later.disk.writes == 0);
    }
}

TEST_CASE("a cut while a chain is freed that outgrows the cached table is repaired") {
    constexpr std::uint32_t last = 300'000;
    for (const Offset kept : {0, 1}) {
        Mounted volume(mkfs(160 * mib, "-F32 -s1"));
        volume.put("A", pattern(1024));
        volume.offline([&] {
            FakeEnvironment environment;
            Health health(environment);
            Table table(volume.disk, volume.geometry, health, Cluster{6});
            must(table.allocate(Cluster::none, last - 5));
            must(table.link(Cluster{4}, Cluster{6}));
            must(table.end_for_good(Cluster{last}));
            must(table.write_changes());
            volume.disk.set(volume.root_slot(0) + offsetof(ShortSlot, size), (last - 3) * 512);
        });
        must(volume->resize(volume.open("A"), kept));
        must(volume.commit());
        Mounted after_a_cut(volume.disk);
        CHECK(after_a_cut.environment.warnings.contains("was repaired"));
        CHECK(after_a_cut.free_blocks() == volume.geometry.clusters - 1 - kept);
    }
}

TEST_CASE("what a clean mount accepts, a recovery accepts too, and leaves as it is") {
    const std::vector<std::function<Offset(Mounted&)>> oddities = {
        [](Mounted& volume) { // an empty file that owns clusters
            volume.disk.set(volume.root_slot(0) + offsetof(ShortSlot, size), std::uint32_t{0});
            return volume.geometry.table_offset + 4;
        },
        [](Mounted& volume) { // a wrong ".."
            const Offset at = volume.geometry.offset_of(Cluster{8}) + slot_size + 26;
            volume.disk.set(at, std::uint16_t{8});
            return at;
        },
        [](Mounted& volume) { // a second table that differs
            const Offset at = volume.geometry.table_offset + volume.geometry.table_size + 1000;
            volume.disk.set(at, std::uint16_t{0xffff});
            return at;
        },
        [](Mounted& volume) { // an uncleared directory
            const Offset at = volume.geometry.offset_of(Cluster{8}) + Offset{5} * slot_size;
            volume.disk.poke(at, "OLD     TXT");
            return at;
        },
    };
    for (const auto& oddity : oddities) {
        Mounted volume(fat16());
        fill(volume);
        Offset at = 0;
        volume.offline([&] {
            volume.set_table(Cluster{100}, 0);
            at = oddity(volume);
        });
        const std::string before = volume.disk.peek(at, 2);
        volume.put("first", "text");
        must(volume->sync());
        Mounted recovered(volume.disk);
        recovered.put("second", "text");
        recovered.remount();
        CHECK(recovered.disk.peek(at, 2) == before);
    }
}

TEST_CASE("a repair that the device fails leaves the volume dirty and readable") {
    for (bool Disk::* fault : {&Disk::failing_writes, &Disk::failing_flushes}) {
        Mounted volume(fat16());
        fill(volume);
        volume.offline([&] {
            mark_own(volume);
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
