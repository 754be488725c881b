// Replaying others' journals, and power cuts in our own.
#include <sys/mman.h>
#include <unistd.h>

#include <sstream>

#include "tests/ext/mounted.h"
#include "tests/volume/harness/power_cuts.h"

namespace ext::test {
namespace {

// It starts as the journal's own blocks do, so the log must escape it.
const std::string& logged() {
    static const std::string bytes = "\xc0\x3b\x39\x98" + std::string(1020, 'n');
    return bytes;
}

Offset journal_block(const Disk& disk, int index) {
    return ask(disk, "bmap <8> " + std::to_string(index)) * kib;
}

// Of three files, the log rewrites `a`, revokes its change of `b`, and doesn't commit that of `c`.
Disk unreplayed(const std::string& options, const std::string& open) {
    Mounted volume(mkfs(2 * mib, "-b 1024 " + options));
    for (const char* name : {"a", "b", "c"}) {
        volume.put(name, pattern(2 * kib));
    }
    volume.remount();
    const int file = memfd_create("blocks", 0);
    REQUIRE(write(file, (logged() + logged()).data(), 2 * kib) == 2 * kib);
    const std::string source = " /dev/fd/" + std::to_string(file);
    const auto block = [&](const std::string& name) {
        return std::to_string(ask(volume.disk, "bmap " + name + " 1"));
    };
    Names commands{"jw -b " + block("a") + "," + block("b") + source, "jw -r " + block("b"),
                   "jw -b " + block("c") + " -c" + source};
    // Unlike Linux and e2fsck, debugfs counts a revocation into the first kind of checksum.
    if (open == "jo -c") {
        commands = {"jw -b " + block("a") + source, commands.back()};
    }
    for (const std::string& command : commands) {
        debugfs(volume.disk, std::string(open).append("\n").append(command).append("\njc"));
    }
    close(file);
    return volume.disk;
}

TEST_CASE("a journal is replayed: in memory if the volume is read-only") {
    for (const auto& [options, open] : {std::pair("-t ext3", "jo"),
                                        {"-t ext3", "jo -c"},
                                        {"-t ext4 -O ^64bit", "jo -c -v 2"},
                                        {"-t ext4", "jo -c -v 2"},
                                        {"-t ext4", "jo -c -v 3"}}) {
        CAPTURE(std::string(options) + ", " + open);
        const Disk disk = unreplayed(options, open);
        for (const bool read_only : {true, false}) {
            Mounted volume(disk, {.read_only = read_only});
            CHECK(volume.get("a") == pattern(kib) + logged());
            CHECK(volume.get("b") == pattern(2 * kib));
            CHECK(volume.get("c") == pattern(2 * kib));
            volume::Node& file = volume.open("a");
            CHECK(must(volume->place(file, kib, false, 8)).extents.empty() == read_only);
            volume->close(file);
            volume.remount();
            CHECK((read_only ? volume.disk.equals(disk) : volume.fsck().empty()));
        }
    }
}

TEST_CASE("a journal that can't be replayed never gives what it outdates") {
    SUBCASE("a corrupt copy") {
        Disk disk = unreplayed("-t ext4", "jo -c -v 3");
        disk.poke(journal_block(disk, 2) + 100, "x");
        Mounted volume(disk);
        CHECK(error_of(volume.try_get("a")) == Error::input_output);
        CHECK(volume.get("b") == pattern(2 * kib));
        CHECK(volume.is_read_only());
    }
    SUBCASE("a corrupt descriptor") {
        Disk disk = unreplayed("-t ext4", "jo -c -v 3");
        disk.poke(journal_block(disk, 1) + 500, "x");
        CHECK(Mounted(disk).environment.warnings.contains("transaction in its journal is corrupt"));
    }
    SUBCASE("an external one") {
        Disk disk = unreplayed("-t ext3", "jo");
        disk.set(superblock + offsetof(ext2_super_block, s_journal_inum), 0U);
        CHECK(refusal(disk, {.read_only = true}).contains("another device"));
    }
    SUBCASE("fast commits") {
        Disk disk = unreplayed("-t ext3", "jo");
        const Offset start = journal_block(disk, 0);
        disk.poke(start + 43, "\x21");
        const std::uint32_t sequence = std::byteswap(disk.get<std::uint32_t>(start + 24)) + 2;
        CHECK(refusal(disk, {.read_only = true}) == "");
        disk.set(journal_block(disk, 1024 - 256 + 1), std::array{0x80009U, 0U, sequence});
        CHECK(refusal(disk, {.read_only = true}).contains("fast commits"));
    }
}

TEST_CASE("orphans in Linux's orphan file are freed") {
    Mounted volume(mkfs(4 * mib, "-t ext4 -b 1024 -O orphan_file,^metadata_csum"));
    const Offset free = volume.free_blocks();
    volume.put("gone", pattern(5000));
    volume.put("cut", pattern(5000));
    const std::array<std::uint32_t, 2> numbers{
        static_cast<std::uint32_t>(volume.stat("gone").identity),
        static_cast<std::uint32_t>(volume.stat("cut").identity)};
    volume.offline([&] {
        debugfs(volume.disk, "unlink gone\nsif <" + std::to_string(numbers[0]) +
                                 "> links_count 0\nsif cut size 1000\nfeature orphan_present");
        volume.disk.set(ask(volume.disk, "bmap <12> 1") * kib + 8, numbers);
    });
    CHECK(volume.free_blocks() == free - 1);
    CHECK(volume.fsck() == "");
}

// Nearly full, so that a short workload fills it. The harness overlooks lost+found.
Disk crowded(const std::string& options, Offset room = 60 * kib) {
    Mounted volume(mkfs(2 * mib, "-b 1024 -N 64 " + options));
    volume.put("lost+found/filler",
               std::string(volume.free_blocks() * must(volume->status()).block_size - room, '\0'));
    volume.remount();
    return volume.disk;
}

// Whether e2fsck has only a journal and orphans to deal with.
std::string recover_by_e2fsck(Disk& disk) {
    const std::string output = disk.give_to("e2fsck -fp -E no_optimize_extents");
    std::istringstream lines(output);
    for (std::string line; std::getline(lines, line);) {
        if (!line.ends_with("recovering journal") && !line.contains("ing orphaned inode") &&
            !line.ends_with(" blocks") && line != "failed: 256") {
            return "e2fsck says: " + output;
        }
    }
    return "";
}

class ExtCuts final : public PowerCuts {
public:
    explicit ExtCuts(unsigned seed) : PowerCuts(ext::mount, seed) {
        tries = 2;
        cut_unit = kib;
    }

private:
    bool is_chosen() { return is_long || random() % 8 == 0; }

    std::string examine_further(const Disk& left, const History& /*history*/,
                                std::size_t /*events*/) override {
        if (!is_chosen()) {
            return "";
        }
        Disk theirs = left;
        if (std::string fault = recover_by_e2fsck(theirs); !fault.empty()) {
            return fault;
        }
        Mounted one(theirs, {.read_only = true});
        Mounted other(left, {.read_only = true});
        return read_items(*one, one.disk) == read_items(*other, other.disk)
                   ? ""
                   : "e2fsck recovers other files";
    }

    std::string check_disk(volume::test::Mounted& repaired, const Items& /*items*/) override {
        must(repaired->make_clean());
        return repaired.environment.warnings + (is_chosen() ? complaints(repaired.disk) : "");
    }
};

TEST_CASE("power cuts in mixed workloads break no promise") {
    const std::array disks = {crowded("-t ext4", 24 * kib), crowded("-t ext3", 40 * kib),
                              crowded("-t ext4 -C 4096 -O bigalloc,^64bit", 100 * kib)};
    ExtCuts cuts(1);
    CHECK(cuts.run_workloads([&](unsigned seed) { return disks[seed % disks.size()]; }, 300, 60) ==
          "");
    MESSAGE(cuts.states << " crash states, " << cuts.second_cuts << " more in repairs");
    CHECK(cuts.times_full > 0);
}

TEST_CASE("power cuts break the promises on a device that ignores the barriers") {
    ExtCuts cuts(1);
    cuts.barriers = false;
    CHECK(cuts.run_workload(crowded("-t ext4"), 0) != "");
}

TEST_CASE("a removal that takes several transactions is finished after a cut") {
    Mounted volume(
        mkfs(160 * mib, "-t ext4 -b 1024 -g 256 -N 64 -J size=1 -O ^resize_inode,meta_bg"));
    const Offset free = volume.free_blocks();
    volume::Node& file = volume.open("file", protocol::open_create);
    must(volume->allocate(file, {0, 130 * mib}, 0));
    volume->close(file);
    volume.remount();
    Disk left = volume.disk;
    volume.disk.recording = true;
    volume.remove("file");
    must(volume->sync());
    int partly_freed = 0;
    for (const Disk::Event& event : volume.disk.events) {
        left.poke(event.offset, event.bytes);
        if (event.bytes.empty()) {
            Mounted seen(left, {.read_only = true});
            partly_freed += seen.list().size() == 1 && seen.free_blocks() != free ? 1 : 0;
            Mounted recovered(left);
            CHECK((recovered.list().size() == 1) == (recovered.free_blocks() == free));
            CHECK(recovered.fsck() == "");
        }
    }
    CHECK(partly_freed > 0);
}

TEST_CASE("no transaction outgrows the smallest journal") {
    Mounted volume(mkfs(320 * mib, "-t ext4 -b 1024 -g 256 -I 1024 -N 10000 -J size=1 -O "
                                   "^resize_inode,meta_bg"));
    SUBCASE("when many removed nodes are closed at once") {
        std::vector<volume::Node*> nodes;
        while (nodes.size() < 1100) {
            must(volume->make_node(volume.root(), "pipe", protocol::kind_fifo, 0, ""));
            nodes.push_back(must(volume->open(volume.root(), "pipe", 0, protocol::open_itself)));
            volume.remove("pipe");
        }
        for (volume::Node* node : nodes) {
            volume->close(*node);
        }
    }
    SUBCASE("when a reserve spans many groups that were never used") {
        volume::Node& file = volume.open("file", protocol::open_create);
        must(must(volume->format().reserve(file, 290 * mib))->release());
        volume->close(file);
    }
    CHECK(volume->sync());
    CHECK(volume.fsck() == "");
}

TEST_CASE("without a journal, a volume that says that it is clean is so") {
    Disk durable = crowded("-t ext2");
    Mounted volume(durable);
    History history(volume);
    history.cut_unit = kib;
    std::mt19937 random(1);
    for (int count = 0; count < (is_long ? 2000 : 60); ++count) {
        history.do_something(random);
    }
    history.remount();
    std::array<int, 2> states{};
    std::vector<const Disk::Event*> unflushed;
    for (std::size_t done = 0; const Disk::Event& event : volume.disk.events) {
        ++done;
        unflushed.push_back(&event);
        Disk left = durable;
        for (const Disk::Event* write : unflushed) {
            if (event.bytes.empty() || random() % 2 == 0) {
                left.poke(write->offset, write->bytes);
            }
        }
        if (event.bytes.empty()) {
            durable = left;
            unflushed.clear();
        }
        const bool is_clean = left.get<ext2_super_block>(superblock).s_state == EXT2_VALID_FS;
        ++states[is_clean ? 1 : 0];
        Mounted found(left);
        REQUIRE(found.is_read_only() == !is_clean);
        if (is_clean) {
            REQUIRE(history.judge(read_items(*found, found.disk).value(), done) == "");
            REQUIRE((done % 4 != 0 || found.fsck().empty()));
        }
    }
    CHECK(std::ranges::min(states) > 10);
}

} // namespace
} // namespace ext::test
