// The model, and power cuts on volumes that are small and awkward.
#include "tests/exfat/mounted.h"
#include "tests/volume/harness/on_volume.h"
#include "tests/volume/harness/power_cuts.h"

namespace exfat::test {
namespace {

bool is_long() {
    return std::getenv("BAKLAVA_TEST_LONG") != nullptr;
}

TEST_CASE("random operations agree with the model, and leave a clean volume") {
    const std::array disks = {mkfs(10 * mib), mkfs(16 * mib, "-c4K"), mkfs(64 * mib, "-c32K")};
    for (std::size_t seed = 0; seed < model_seeds(2); ++seed) {
        CAPTURE(seed);
        // With so small a cache, nodes and directories are dropped and read again all the time.
        Mounted volume(disks[seed % disks.size()],
                       seed % 2 == 0 ? Options{.keys = {"cache_bytes=8192"}} : Options{});
        const auto rest = [&volume, rests = 0]() mutable {
            if (++rests % 3 == 0) {
                REQUIRE(volume.fsck() == "");
            }
        };
        CHECK(run_model_on(volume, seed, is_long() ? 12000 : 3000, rest) == "");
        CHECK(volume.fsck() == "");
        CHECK(volume.environment.warnings == "");
    }
}

// Its free clusters hold old entries, and their links lead into the root. All but 100 are bad, so
// that a short workload fills it, and meets the end of a sector of the table.
Disk awkward(unsigned seed) {
    static const std::array disks = {mkfs(100 * kib), mkfs(170 * kib, "-c1K -b1K")};
    Mounted volume(disks[seed % disks.size()]);
    const Geometry& geometry = volume.geometry;
    volume.put("old", "x");
    const Set old = volume.set_of("old");
    volume.remove("old");
    volume.offline([&] {
        for (Cluster cluster = geometry.root + 1; geometry.holds(cluster); cluster = cluster + 1) {
            const bool is_bad = cluster + 100 < geometry.end();
            volume.set_taken(cluster, is_bad);
            volume.set_table(cluster, is_bad ? bad_cluster : geometry.root);
            for (Offset at = 0; at < geometry.cluster_size; at += slot_size) {
                volume.disk.set(geometry.offset_of(cluster) + at, old[at / slot_size % old.size()]);
            }
        }
    });
    return volume.disk;
}

class ExfatCuts final : public PowerCuts {
public:
    ExfatCuts() : PowerCuts(exfat::mount, 1) { tries = is_long() ? 3 : 1; }

    bool with_fsck = true;
    std::size_t renames_finished = 0;
    std::size_t unproven = 0;

private:
    // Another system has since had the volume, and cleared the signature. It opens whole, keeps
    // every cluster, and takes changes.
    std::string examine_further(const Disk& left, const History& history,
                                std::size_t events) override {
        if (random() % 16 != 0 || !is_dirty(left)) {
            return "";
        }
        ++unproven;
        Disk disk = left;
        disk.set(offsetof(BootSector, flags), BootSector::dirty);
        Mounted volume(disk);
        const auto items = read_items(*volume, volume.disk);
        if (std::string fault = items ? history.judge(*items, events) : items.error();
            !fault.empty()) {
            return "unsigned: " + fault;
        }
        if (const auto filler = volume.try_open("filler", protocol::open_create)) {
            std::ignore = volume.write(**filler, 0, std::string(200 * kib, 'f'));
            volume.remount();
            volume.remove("filler");
        } else if (filler.error() != Error::no_space) {
            return "unsigned: " + volume.environment.warnings;
        }
        volume.remount();
        if (judge(volume.disk).lost() != judge(left).lost() || !is_dirty(volume.disk)) {
            return "unsigned, but repaired";
        }
        return read_items(*volume, volume.disk) == items ? "" : "a change harmed the files";
    }

    bool is_delicate(const volume::test::Mounted& repaired) override {
        const bool renamed = repaired.environment.warnings.contains("a rename was finished");
        renames_finished += renamed ? 1 : 0;
        return renamed;
    }

    // Many cuts differ only in what fsck.exfat doesn't read.
    std::string check_disk(volume::test::Mounted& volume, const Items& /*items*/) override {
        std::string bytes;
        for (const fs::Extent& extent : judge(volume.disk).metadata) {
            bytes += volume.disk.peek(extent.offset, extent.length);
        }
        const bool is_new = judged_.insert(std::hash<std::string>()(bytes)).second;
        return with_fsck && is_new ? complaints(volume.disk) : own_complaints(volume.disk);
    }

    std::set<std::size_t> judged_;
};

TEST_CASE("power cuts in mixed workloads break no promise") {
    ExfatCuts cuts;
    REQUIRE(cuts.run_workloads(awkward, 300) == "");
    MESSAGE(cuts.states << " crash states, " << cuts.second_cuts << " more in repairs, "
                        << cuts.renames_finished << " renames finished");
    CHECK(cuts.times_full > 0);
    CHECK(cuts.second_cuts > 0);
    CHECK(cuts.renames_finished > 0);
    CHECK(cuts.unproven > 0);
}

TEST_CASE("power cuts break the promises on a device that ignores the barriers") {
    ExfatCuts cuts;
    cuts.barriers = false;
    CHECK(cuts.run_workload(awkward(0), 0) != "");
}

// As other systems may leave a directory: heads that span two sectors, a vendor's slots, no size.
void make_foreign(Disk& disk, std::mt19937& random) {
    for (Judge::Folder& folder : judge(disk).folders) {
        std::size_t spare = folder.extents.size() * folder.extents[0].length / slot_size;
        for (const Set& set : folder.sets) {
            spare -= set.size();
        }
        Set slots;
        for (Set& set : folder.sets) {
            if (has_file_shape(set)) {
                const Head head = head_of(set);
                if (spare != 0 && random() % 3 == 0) {
                    set.push_back(vendor_slot());
                    --spare;
                }
                if (head.is_directory() && (head.stream.flags & no_chain) == 0) {
                    set[1].size = 0;
                }
                add_checksum(set);
                if (const std::size_t gap = 15 - slots.size() % 16; gap <= spare) {
                    slots.resize(slots.size() + gap, {.type = type_filler});
                    spare -= gap;
                }
            }
            slots.insert(slots.end(), set.begin(), set.end());
        }
        lay_out(disk, folder, slots);
    }
}

TEST_CASE("power cuts among the entries of other systems break no promise") {
    ExfatCuts cuts;
    cuts.with_fsck = false;
    const std::size_t wanted = is_long() ? 10'000 : 150;
    for (unsigned seed = 0; cuts.states < wanted; ++seed) {
        CAPTURE(seed);
        Mounted volume(awkward(seed));
        History history(volume);
        std::mt19937 random(seed);
        volume.disk.recording = false;
        for (int step = 0; step < 30; ++step) {
            history.do_something(random);
        }
        history.remount();
        volume.offline([&] { make_foreign(volume.disk, random); });
        const Disk start = volume.disk;
        volume.disk.recording = true;
        for (int step = 0; step < 30; ++step) {
            history.do_something(random);
        }
        history.remount();
        REQUIRE(cuts.run(start, history) == "");
    }
}

} // namespace
} // namespace exfat::test
