// Workloads cut at every write. Of what was written since the last flush, any sectors may be lost.
#include <cstdlib>
#include <functional>
#include <set>

#include "tests/fat/history.h"

namespace fat::test {
namespace {

using Events = std::vector<Disk::Event>;

struct Layout {
    Offset size;
    std::string options;
    std::vector<Run> usable;
};

// Full of old bytes that look like entries. Most clusters are marked bad, so that a short workload
// fills the volume, and meets the places where the table's sectors and pages end.
Disk prepare(const Layout& layout) {
    Disk disk = Disk::mkfs(layout.size, layout.options);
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

Events atoms_of(const Disk::Event& write) {
    Events atoms;
    for (Offset done = 0; done < write.bytes.size();) {
        const Offset length = atom_size - (write.offset + done) % atom_size;
        atoms.push_back({write.offset + done, write.bytes.substr(done, length)});
        done += length;
    }
    return atoms;
}

class PowerCuts {
public:
    explicit PowerCuts(unsigned seed) : random_(seed) {}

    // Gives the first broken promise.
    std::string run(const Disk& empty, const History& history) {
        const auto holds = [&](std::size_t events) {
            return barriers || history.is_end_of_sync(events);
        };
        return cut(empty, history.volume.disk.events, tries, holds,
                   [&](const Disk& left, std::size_t events) {
                       ++states;
                       return examine(left, history, events);
                   });
    }

    bool barriers = true; // if not, the device honours only the last flush of a sync
    int tries = 3;        // for each write
    std::size_t states = 0;
    std::size_t second_cuts = 0;
    std::size_t renames_finished = 0;
    std::size_t unproven = 0;

private:
    using Check = std::function<std::string(const Disk&, std::size_t)>;

    std::string cut(Disk durable, const Events& events, int count,
                    const std::function<bool(std::size_t)>& holds, const Check& check) {
        Events unflushed;
        for (std::size_t done = 1; done <= events.size(); ++done) {
            const Events atoms = atoms_of(events[done - 1]);
            unflushed.insert(unflushed.end(), atoms.begin(), atoms.end());
            if (atoms.empty() && holds(done)) {
                for (const Disk::Event& atom : std::exchange(unflushed, {})) {
                    durable.poke(atom.offset, atom.bytes);
                }
            }
            std::set<std::vector<bool>> tried;
            for (int attempt = 0; attempt < count; ++attempt) {
                const std::vector<bool> landed = choose(unflushed.size());
                if (!tried.insert(landed).second) {
                    continue;
                }
                Disk left = durable;
                for (std::size_t index = 0; index < landed.size(); ++index) {
                    if (landed[index]) {
                        left.poke(unflushed[index].offset, unflushed[index].bytes);
                    }
                }
                if (const std::string fault = check(left, done); !fault.empty()) {
                    return "cut after event " + std::to_string(done) + ": " + fault;
                }
            }
        }
        return "";
    }

    // Few, half or most of the sectors.
    std::vector<bool> choose(std::size_t count) {
        const unsigned sixths = 1 + 2 * (random_() % 3);
        std::vector<bool> landed;
        while (landed.size() < count) {
            landed.push_back(random_() % 6 < sixths);
        }
        return landed;
    }

    std::string examine(const Disk& left, const History& history, std::size_t events) {
        Mounted viewed(left, {.read_only = true});
        const auto items = read_items(*viewed, viewed.disk);
        if (!items) {
            return items.error() + "\n" + viewed.environment.warnings;
        }
        if (!viewed->stop() || viewed.disk.writes != left.writes) {
            return "a read-only mount wrote";
        }
        if (std::string fault = history.judge(*items, events); !fault.empty()) {
            return fault;
        }
        if (random_() % 8 == 0) {
            if (std::string fault = examine_unproven(left, history, events); !fault.empty()) {
                return "without proof of whose cut it is: " + fault;
            }
        }
        Disk recorded = left;
        recorded.recording = true;
        Mounted repaired(std::move(recorded));
        const bool renamed = repaired.environment.warnings.contains("a rename was finished");
        renames_finished += renamed ? 1 : 0;
        if (std::string fault = check_repair(repaired, *items); !fault.empty()) {
            return fault;
        }
        if (random_() % (renamed ? 8 : 64) != 0) {
            return "";
        }
        return cut(
            left, repaired.disk.events, 1, [](std::size_t) { return true; },
            [&](const Disk& left_again, std::size_t) {
                ++second_cuts;
                Mounted again(left_again);
                return check_repair(again, *items);
            });
    }

    // The first release wrote neither a signature nor an end mark of its own. What it left opens
    // whole, keeps every cluster, and takes changes unless a directory has a gap.
    std::string examine_unproven(Disk left, const History& history, std::size_t events) {
        const Geometry geometry = *read_geometry(left);
        FakeEnvironment environment;
        Health health(environment);
        Table table(left, geometry, health, Cluster::first);
        Marks marks(left, environment.keepsake(), geometry, table);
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
        if (volume.free_clusters() > must(table.count_free())) {
            return "clusters were freed";
        }
        // Filling the volume takes every cluster that a chain might still lead to.
        const Result<Node*> filler = volume.try_open("filler", protocol::open_create);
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

    std::string check_repair(Mounted& volume, const Items& expected) {
        if ((must(volume->status()).flags & protocol::volume_read_only) != 0) {
            return volume.environment.warnings;
        }
        if (read_items(*volume, volume.disk) != expected) {
            return "the repair changed the files";
        }
        // Many cuts differ only in the data area's files, which fsck.fat doesn't read.
        return judged_.insert(metadata_hash(volume, expected)).second ? volume.disk.fsck() : "";
    }

    static std::size_t metadata_hash(Mounted& volume, const Items& items) {
        const Geometry& geometry = volume.geometry;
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
                    add(*must(volume->open(directory, item.name, fs::read_rights, 0)), child);
                }
            }
        };
        add(volume.root(), 0);
        return std::hash<std::string>()(bytes);
    }

    std::mt19937 random_;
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

std::string run_workload(unsigned seed, PowerCuts& cuts, std::size_t& times_full) {
    const Disk empty = prepare(layouts()[seed % layouts().size()]);
    History history(empty);
    std::mt19937 random(seed);
    for (int count = 0; count < 120; ++count) {
        history.do_something(random);
    }
    history.remount();
    times_full += history.times_full;
    return cuts.run(empty, history);
}

TEST_CASE("power cuts in mixed workloads break no promise") {
    const char* wanted = std::getenv("FAT_CRASH_STATES");
    const std::size_t states = wanted != nullptr ? std::strtoul(wanted, nullptr, 10) : 10'000;
    PowerCuts cuts(1);
    std::size_t times_full = 0;
    for (unsigned seed = 0; cuts.states < states; ++seed) {
        CAPTURE(seed);
        REQUIRE(run_workload(seed, cuts, times_full) == "");
    }
    MESSAGE(cuts.states << " crash states, " << cuts.second_cuts << " more in repairs, "
                        << cuts.renames_finished << " renames finished");
    CHECK(times_full > 0);
    CHECK(cuts.second_cuts > 0);
    CHECK(cuts.renames_finished > 0);
    CHECK(cuts.unproven > 0);
}

TEST_CASE("power cuts break the promises on a device that ignores the barriers") {
    for (unsigned seed = 0; seed < layouts().size(); ++seed) {
        PowerCuts cuts(seed);
        cuts.barriers = false;
        std::size_t times_full = 0;
        const std::string fault = run_workload(seed, cuts, times_full);
        MESSAGE(fault);
        CHECK(fault != "");
    }
}

TEST_CASE("power cuts while a directory grows from a FAT12 entry that straddles sectors") {
    // On the largest volume, half of a link to cluster 700 would be a link to cluster 4028.
    for (const Cluster last : {Cluster{341}, Cluster{682}}) {
        for (const Cluster spare : {Cluster{759}, Cluster{4028}, Cluster{1023}}) {
            Disk empty = prepare(
                {2056 * kib, "-F12 -s1 -r64 -a", {{last, 1}, {Cluster{700}, 1}, {spare, 1}}});
            REQUIRE(read_geometry(empty)->holds(Cluster{4028}));
            History history(empty);
            history.create("d", true);
            REQUIRE(history.volume.first_cluster("d") == last);
            history.create("d/" + std::string(150, 'a'));
            history.sync();
            history.create("d/" + std::string(150, 'b'));
            history.remount();
            REQUIRE(history.times_full == 0);
            PowerCuts cuts(1);
            cuts.tries = 24;
            CHECK(cuts.run(empty, history) == "");
        }
    }
}

} // namespace
} // namespace fat::test
