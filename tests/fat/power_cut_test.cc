// Power cuts on volumes that are small and awkward, with fsck.fat as a second judge.
#include <functional>
#include <set>

#include "tests/fat/mounted.h"
#include "tests/volume/harness/power_cuts.h"

namespace fat::test {
namespace {

struct Layout {
    Offset size;
    std::string options;
    std::vector<Run> usable;
};

// Full of old bytes that look like entries. Most clusters are marked bad, so that a short workload
// fills the volume, and meets the places where the table's sectors and pages end.
Disk prepare(const Layout& layout) {
    Disk disk = mkfs(layout.size, layout.options);
    const Geometry geometry = *read_geometry(disk);
    FakeEnvironment environment;
    Health health(environment);
    Table table(disk, geometry, health, Cluster::first);
    const Cluster bad{(1U << std::min<int>(std::to_underlying(geometry.type), 28)) - 9};
    for (Cluster cluster = Cluster::first; geometry.holds(cluster); cluster = cluster + 1) {
        if (cluster == geometry.root_cluster) {
            continue;
        }
        if (std::ranges::any_of(layout.usable, [&](Run run) {
                return cluster >= run.first && cluster < run.end();
            })) {
            disk.poke(geometry.offset_of(cluster), std::string(geometry.cluster_size, 'S'));
        } else {
            must(table.link(cluster, bad));
        }
    }
    must(table.write_changes());
    if (geometry.info_offset != 0) {
        disk.set(geometry.info_offset + offsetof(InfoSector, free_clusters),
                 must(table.count_free()));
    }
    return disk;
}

class FatCuts final : public PowerCuts {
public:
    explicit FatCuts(unsigned seed) : PowerCuts(fat::mount, seed) {}

    std::size_t renames_finished = 0;
    std::size_t unproven = 0;

private:
    std::string examine_further(const Disk& left, const History& history,
                                std::size_t events) override {
        const std::string fault = random() % 8 == 0 ? examine_unproven(left, history, events) : "";
        return fault.empty() ? "" : "without proof of whose cut it is: " + fault;
    }

    bool is_delicate(const volume::test::Mounted& repaired) override {
        const bool renamed = repaired.environment.warnings.contains("a rename was finished");
        renames_finished += renamed ? 1 : 0;
        return renamed;
    }

    // The first release wrote neither a signature nor an end mark of its own. What it left opens
    // whole, keeps every cluster, and takes changes unless a directory has a gap.
    std::string examine_unproven(Disk left, const History& history, std::size_t events) {
        const Geometry geometry = *read_geometry(left);
        FakeEnvironment environment;
        Health health(environment);
        Table table(left, geometry, health, Cluster::first);
        std::uint8_t kept_state = 0;
        Marks marks(left, kept_state, geometry, table);
        must(marks.read());
        must(marks.write_signature(Signature::none));
        for (Cluster cluster = Cluster::first; geometry.holds(cluster); cluster = cluster + 1) {
            if (table.is_own_end(must(table.next(cluster)))) {
                must(table.end_for_good(cluster));
            }
        }
        must(table.write_changes());

        ++unproven;
        Mounted volume(left);
        const auto items = read_items(*volume, volume.disk);
        if (std::string fault = items ? history.judge(*items, events) : items.error();
            !fault.empty() || volume.environment.warnings.contains("has a gap")) {
            return fault;
        }
        if (volume.free_blocks() > must(table.count_free())) {
            return "clusters were freed";
        }
        // Filling the volume takes every cluster that a chain might still lead to.
        const auto filler = volume.try_open("filler", protocol::open_create);
        if (!filler) {
            return filler.error() == Error::no_space ? "" : volume.environment.warnings;
        }
        std::ignore = volume.write(**filler, 0, pattern(100 * kib));
        volume.remount();
        if (!volume->remove(volume.root(), "filler", protocol::kind_file)) {
            return volume.environment.warnings;
        }
        volume.remount();
        return read_items(*volume, volume.disk) == items ? "" : "a change harmed the files";
    }

    std::string check_disk(volume::test::Mounted& volume, const Items& expected) override {
        // Many cuts differ only in the data area's files, which fsck.fat doesn't read.
        return judged_.insert(metadata_hash(volume, expected)).second ? complaints(volume.disk)
                                                                      : "";
    }

    static std::size_t metadata_hash(volume::test::Mounted& volume, const Items& items) {
        const Geometry geometry = *read_geometry(volume.disk);
        std::string bytes = volume.disk.peek(0, geometry.data_offset);
        const std::function<void(Node&, Time)> add = [&](Node& directory, Time birth) {
            must(directory.chain.for_each_extent(
                geometry, 0, Offset{directory.chain.clusters()} * geometry.cluster_size,
                [&](fs::Extent extent, Offset) {
                    bytes += volume.disk.peek(extent.offset, extent.length);
                    return Result<void>();
                }));
            for (const auto& [child, item] : items) {
                if (item.is_directory && item.parent == birth) {
                    add(own(*must(volume->open(directory, item.name, fs::read_rights, 0))), child);
                }
            }
        };
        add(own(volume.root()), 0);
        return std::hash<std::string>()(bytes);
    }

    std::set<std::size_t> judged_;
};

// Entries 341 and 682 of FAT12 straddle sectors.
const std::vector<Layout>& layouts() {
    static const std::vector<Layout> all = {
        {400 * kib, "-F12 -s1 -r64", {{Cluster{325}, 40}, {Cluster{665}, 40}}},
        {2200 * kib, "-F16 -s1 -r64", {{Cluster{235}, 40}, {Cluster{4075}, 40}}},
        {400 * kib, "-F32 -s1", {{Cluster{110}, 40}, {Cluster{240}, 40}}},
        {400 * kib, "-F12 -s2 -f1 -r32", {{Cluster{320}, 45}}},
    };
    return all;
}

Disk empty_for(unsigned seed) {
    return prepare(layouts()[seed % layouts().size()]);
}

TEST_CASE("power cuts in mixed workloads break no promise") {
    FatCuts cuts(1);
    REQUIRE(cuts.run_workloads(empty_for, 2000) == "");
    MESSAGE(cuts.states << " crash states, " << cuts.second_cuts << " more in repairs, "
                        << cuts.renames_finished << " renames finished");
    CHECK(cuts.times_full > 0);
    CHECK(cuts.second_cuts > 0);
    CHECK(cuts.renames_finished > 0);
    CHECK(cuts.unproven > 0);
}

TEST_CASE("power cuts break the promises on a device that ignores the barriers") {
    for (unsigned seed = 0; seed < layouts().size(); ++seed) {
        FatCuts cuts(seed);
        cuts.barriers = false;
        const std::string fault = cuts.run_workload(empty_for(seed), seed);
        MESSAGE(fault);
        CHECK(fault != "");
    }
}

TEST_CASE("power cuts after an append that needs no change to the table") {
    const Disk empty = prepare(layouts()[1]);
    Mounted volume(empty);
    History history(volume);
    history.create("log");
    history.write("log", 0, 600);
    history.sync();
    must(volume->come_to_rest());
    history.append("log", 200);
    must(volume.commit());
    history.remount();
    FatCuts cuts(1);
    cuts.tries = 24;
    CHECK(cuts.run(empty, history) == "");
}

TEST_CASE("power cuts after a file with a reserve has lost its name") {
    const Disk empty = prepare(layouts()[1]);
    Mounted volume(empty);
    History history(volume);
    history.create("log");
    history.write("log", 0, 600);
    history.append("log", 400); // The reserve has a third cluster, which stays unused.
    history.remove("log");
    history.sync();
    history.create("other");
    history.write("other", 0, 600);
    history.remount();
    FatCuts cuts(1);
    CHECK(cuts.run(empty, history) == "");
}

TEST_CASE("a file that replaces another has all that was appended to it, even after a cut") {
    Mounted volume(fat16());
    History history(volume);
    history.create("settings");
    history.write("settings", 0, 50);
    history.create("new");
    history.append("new", 601); // An odd length stays in the reserve.
    must(volume.rename("new", "settings"));
    CHECK(Mounted(volume.disk).get("settings").size() == 601);
    history.remount();
}

TEST_CASE("power cuts while a directory grows from a FAT12 entry that straddles sectors") {
    // On the largest volume, half of a link to cluster 700 would be a link to cluster 4028.
    for (const Cluster last : {Cluster{341}, Cluster{682}}) {
        for (const Cluster spare : {Cluster{759}, Cluster{4028}, Cluster{1023}}) {
            Disk empty = prepare(
                {2056 * kib, "-F12 -s1 -r64 -a", {{last, 1}, {Cluster{700}, 1}, {spare, 1}}});
            REQUIRE(read_geometry(empty)->holds(Cluster{4028}));
            Mounted volume(empty);
            History history(volume);
            history.create("d", true);
            REQUIRE(volume.first_cluster("d") == last);
            history.create("d/" + std::string(150, 'a'));
            history.sync();
            history.create("d/" + std::string(150, 'b'));
            history.remount();
            REQUIRE(history.times_full == 0);
            FatCuts cuts(1);
            cuts.tries = 24;
            CHECK(cuts.run(empty, history) == "");
        }
    }
}

} // namespace
} // namespace fat::test
