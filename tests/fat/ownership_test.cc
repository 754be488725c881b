// Damage on a volume that is marked clean: it is looked for before the first read or change.
#include <functional>

#include "servers/fat/layout/rename_mark.h"
#include "servers/fat/recovery/survey.h"
#include "tests/fat/mounted.h"

namespace fat::test {
namespace {

// Clusters 2 to 4 are A's, 5 to 7 B's, 8 D's, 9 D/IN's and 10 SOUND's. EMPTY has none.
struct Populated : Mounted {
    explicit Populated(const Disk& disk) : Mounted(disk) {
        put("A", pattern(1500, 1));
        put("B", pattern(1500, 2));
        make_directory("D");
        put("D/IN", "inner");
        put("SOUND", "text");
        put("EMPTY");
    }

    void link(std::uint32_t from, std::uint32_t to) { set_table(Cluster{from}, to); }
    void start_at(std::uint32_t slot, std::uint16_t cluster) {
        disk.set(root_slot(slot) + offsetof(ShortSlot, cluster_low), cluster);
    }
    void copy_entry(std::uint32_t from, std::uint32_t to, const std::string& name) {
        disk.poke(root_slot(to), name + disk.peek(root_slot(from), slot_size).substr(name.size()));
    }
};

TEST_CASE("no change or write route gets past damage anywhere on a clean volume") {
    struct Fault {
        std::function<void(Populated&)> edit;
        std::string words;
        Names unreadable;
    };
    const std::vector<Fault> faults = {
        {[](auto& v) { v.link(2, 6); }, "\"B\" is cross-linked: its cluster 6", {"A", "B"}},
        {[](auto& v) { v.start_at(1, 2); }, "\"B\" is cross-linked: its cluster 2", {"A", "B"}},
        {[](auto& v) { v.link(3, 8); }, "\"D\" is cross-linked: its cluster 8", {"A"}},
        {[](auto& v) { v.start_at(2, 7); }, "\"D\" is no directory", {"D/IN"}},
        {[](auto& v) { v.link(3, 9); }, "\"IN\" is cross-linked", {"A", "D/IN"}},
        {[](auto& v) { v.start_at(0, 6); }, "\"A\" is larger than", {"A", "B"}},
        {[](auto& v) { v.start_at(1, 9); }, "\"B\" is larger than", {"B", "D/IN"}},
        {[](auto& v) { v.link(4, 5); }, "cross-linked at cluster 5", {}},
        {[](auto& v) { v.start_at(4, 6); }, "cross-linked at cluster 6", {}},
        {[](auto& v) { v.link(3, 2); }, "\"A\" has a cluster chain that loops", {"A"}},
        {[](auto& v) { v.link(3, 0); }, "\"A\" runs into a free cluster", {"A"}},
        {[](auto& v) { v.link(4, 0); }, "\"A\" ends in a cluster that is free", {"A"}},
        {[](auto& v) { v.link(4, 50); }, "into a free cluster", {"A"}},
        {[](auto& v) { v.link(6, 0xffff); }, "\"B\" is larger than", {"B"}},
        {[](auto& v) { v.link(8, 8); }, "\"D\" loops", {"D/IN"}},
        // An entry that is larger than the volume is noise, and contests nothing.
        {[](auto& v) {
             v.start_at(0, 6);
             v.disk.set(v.root_slot(0) + offsetof(ShortSlot, size), std::uint32_t{1} << 30);
         },
         "\"A\" is larger than",
         {"A"}},
        // Only on a dirty volume can these be the two names of a rename.
        {[](auto& v) {
             v.copy_entry(0, 5, "TWIN");
             v.disk.set(v.root_slot(0) + offsetof(ShortSlot, accessed_date), leaving_mark(0));
             v.disk.set(v.root_slot(5) + offsetof(ShortSlot, accessed_date), arriving_mark(0));
         },
         "\"TWIN\" is cross-linked",
         {"A"}},
    };
    const std::vector<std::function<std::optional<Error>(Mounted&)>> changes = {
        [](auto& v) { return error_of(v->place(v.open("SOUND"), 0, true, 1)); },
        [](auto& v) { return error_of(v.write(v.open("SOUND"), 0, "x")); },
        [](auto& v) { return error_of(v.try_open("SOUND", protocol::open_truncate)); },
        [](auto& v) { return error_of(v.try_open("NEW", protocol::open_create)); },
        [](auto& v) { return error_of(v->remove(v.root(), "SOUND", protocol::kind_file)); },
        [](auto& v) { return error_of(v.rename("SOUND", "OTHER")); },
    };
    const Disk empty = fat16();
    for (const Fault& fault : faults) {
        for (const auto& change : changes) {
            Populated volume(empty);
            volume.offline([&] { fault.edit(volume); });
            volume.disk.writes = 0;
            CHECK(change(volume) == Error::read_only);
            CAPTURE(volume.environment.warnings);
            CHECK(volume.environment.warnings.contains(fault.words));
            Names unreadable;
            for (const char* name : {"A", "B", "D/IN", "SOUND"}) {
                if (!volume.try_get(name)) {
                    unreadable.emplace_back(name);
                }
            }
            CHECK(unreadable == fault.unreadable);
            volume.remount();
            CHECK(volume.disk.writes == 0);
        }
    }
}

TEST_CASE("no read or route gives a byte of a cross-linked file") {
    for (const bool read_only : {false, true}) {
        Populated volume(fat16());
        volume.options.read_only = read_only;
        volume.offline([&] { volume.link(2, 6); });
        CHECK(error_of(volume->place(volume.open("A"), 0, false, 1)) == Error::input_output);
        volume.remount();
        CHECK(error_of(volume.try_get("B")) == Error::input_output);
        CHECK(volume.get("SOUND") == "text");
    }
}

// Files F0 to F39 in D, with clusters of four sectors.
struct Crowded : Mounted {
    Crowded() : Mounted(mkfs(16 * mib, "-F16 -s4")) {
        make_directory("D");
        for (int number = 0; number < 40; ++number) {
            put("D/F" + std::to_string(number), pattern(3000, number));
        }
    }

    [[nodiscard]] Offset sector(Offset number) const {
        return geometry.offset_of(Cluster::first) + number * atom_size;
    }

    // The names, and whether the listing then ends without an error.
    std::pair<std::size_t, bool> count() {
        std::size_t names = 0;
        for (std::uint64_t position = 0;;) {
            const std::size_t before = names;
            const auto listed = (*this)->list(open("D"), position, [&](auto, auto, auto next) {
                position = next;
                return ++names != 0;
            });
            if (names == before) {
                return {names, listed.has_value()};
            }
        }
    }
};

TEST_CASE("a zeroed sector of a directory is damage, and the files behind it still read") {
    for (const Offset sector : {0, 1}) {
        for (const bool dirty : {false, true}) {
            Crowded volume;
            volume.offline([&] {
                volume.disk.poke(volume.sector(sector), std::string(atom_size, '\0'));
                volume.disk.set<std::uint8_t>(volume.geometry.state_offset, dirty ? 1 : 0);
                volume.disk.writes = 0;
            });
            CHECK(volume.count() == std::pair<std::size_t, bool>{sector == 0 ? 26 : 24, false});
            CHECK(volume.environment.warnings.contains("damaged"));
            CHECK(volume.get("D/F39") == pattern(3000, 39));
            CHECK(error_of(volume.try_open("D/new", protocol::open_create)) == Error::read_only);
            volume.remount();
            CHECK(error_of(volume.try_open("new", protocol::open_create)) == Error::read_only);
            volume.remount();
            CHECK(volume.disk.writes == 0);
        }
    }
}

TEST_CASE("a cut explains a gap only on a volume that is not signed") {
    for (const Signature signature : {Signature::none, Signature::tidy, Signature::littered}) {
        Crowded volume;
        volume.offline([&] {
            volume.disk.poke(volume.sector(1), std::string(atom_size, '\0'));
            volume.disk.set<std::uint8_t>(volume.geometry.state_offset,
                                          std::to_underlying(signature) | 1);
            volume.set_table(Cluster{1}, 0x7fff);
        });
        CHECK(volume.count() == std::pair<std::size_t, bool>{24, signature == Signature::none});
    }
}

TEST_CASE("a second after they were synced, files behind a gap are not taken for unfinished") {
    Crowded volume;
    must(volume->sync());
    must(volume->come_to_rest());
    volume.disk.poke(volume.sector(1), std::string(atom_size, '\0'));
    Mounted after_a_cut(volume.disk);
    CHECK(after_a_cut.environment.warnings.contains("has a gap"));
    CHECK(after_a_cut.get("D/F39") == pattern(3000, 39));
}

TEST_CASE("old entries in an uncleared directory own nothing, and are no damage") {
    Crowded volume;
    const Cluster lost{900};
    volume.offline([&] {
        volume.set_table(lost, 0xffff);
        auto entry = volume.disk.get<ShortSlot>(volume.sector(1));
        volume.disk.set(volume.sector(3), entry);
        for (const Cluster cluster : {lost, Cluster{901}}) {
            volume.geometry.set_cluster(entry, cluster);
            volume.disk.set(volume.sector(3) + Offset{cluster == lost ? 1U : 2U} * slot_size,
                            entry);
        }
    });
    for (int number = 0; number < 20; ++number) {
        volume.put("D/G" + std::to_string(number));
    }
    volume.remount();
    CHECK(volume.count() == std::pair<std::size_t, bool>{60, true});
    CHECK(volume.environment.warnings == "");
}

TEST_CASE("room that another system reserved beyond a file's size is no damage") {
    Populated volume(fat16());
    volume.offline([&] {
        volume.link(4, 50);
        volume.link(50, 0xffff);
        volume.start_at(4, 60);
        volume.link(60, 0xffff);
    });
    must(volume.write(volume.open("A"), 1500, pattern(400)));
    must(volume.write(volume.open("EMPTY"), 0, "now full"));
    CHECK(volume.fsck() == "");
    CHECK(volume.get("A") == pattern(1500, 1) + pattern(400));
    CHECK(volume.environment.warnings == "");
}

TEST_CASE("two names for one directory are damage even to a reader") {
    Populated volume(fat16());
    volume.offline([&] { volume.copy_entry(2, 5, "E"); });
    CHECK(volume.list("D") == Names{"IN"});
    CHECK(error_of(volume.try_get("E/IN")) == Error::input_output);
    CHECK(volume.environment.warnings.contains("\"E\" is cross-linked with \"D\""));
    CHECK(volume.get("D/IN") == "inner");
}

TEST_CASE("entries that all name one long chain don't make the check quadratic") {
    Mounted volume(mkfs(40 * mib, "-F16 -s2 -r8192"));
    volume.put("F");
    volume.offline([&] {
        for (std::uint32_t cluster = 2; cluster < 30000; ++cluster) {
            volume.set_table(Cluster{cluster}, cluster + 1);
        }
        auto entry = volume.disk.get<ShortSlot>(volume.root_slot(0));
        entry.cluster_low = 2;
        entry.size = max_file_size;
        for (std::uint32_t slot = 0; slot < 8192; ++slot) {
            std::ranges::copy(std::to_string(slot), entry.name.begin());
            volume.disk.set(volume.root_slot(slot), entry);
        }
    });
    volume::Mount mount{
        volume::Settings(), volume.disk, volume.environment, Health(volume.environment), {}};
    Store store(mount, volume.geometry, CodePage(), Cluster::first);
    survey(store);
    CHECK(!store.ownership.sound);
    CHECK(store.table.followed() < 2'000'000);
}

TEST_CASE("a directory of one entry over and over is damage") {
    Mounted volume(mkfs(8 * mib, "-F16 -s1 -r32768"));
    volume.offline([&] { volume.disk.poke(volume.root_slot(0), std::string(mib, '\xf6')); });
    volume.disk.bytes_read = 0;
    CHECK(error_of(volume.try_open("F")) == Error::input_output);
    CHECK(volume.environment.warnings.contains("over and over"));
    CHECK(volume.disk.bytes_read < 100 * kib);
}

TEST_CASE("a long name with a control character is shown as its alias") {
    Mounted volume(floppy());
    volume.put("long name");
    volume.offline([&] { volume.disk.set(volume.root_slot(0) + 1, '\x1b'); });
    CHECK(volume.list() == Names{"LONGNA~1"});
}

} // namespace
} // namespace fat::test
