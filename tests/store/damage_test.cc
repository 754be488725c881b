// Bytes that have changed on the device, images that end early, and later formats.
#include "tests/store/picture.h"

namespace store::test {
namespace {

void flip(Disk& disk, Block block, Offset within = 30) {
    const Offset at = block * block_size + within;
    disk.set<char>(at, static_cast<char>(~disk.get<char>(at)));
}

// Its newest run has only records of `test`, with that branch's top directory.
struct Forked {
    Forked() {
        Mounted volume(make_store(4 * mib), lobby);
        for (int number = 0; number < 200; ++number) {
            volume.put("main/" + std::to_string(number), number < 3 ? pattern(9000, number) : "");
        }
        volume.order("fork main test");
        volume.order("snapshot main old");
        volume.remount();
        volume.put("test/1", "changed");
        volume.put("test/new"); // This changes its top directory too.
        volume.remount();
        const Run& run = volume.store().index().runs().front();
        REQUIRE(run.leaves() == 1);
        named = " of run " + std::to_string(run.number) + ", in block ";
        leaf = run.segments.front().spans.front().start;
        sound = picture_of(volume, "old");
        disk = volume.disk;
    }

    Disk disk{0};
    Block leaf = 0;
    std::string named;
    Picture sound;
};

TEST_CASE("a damaged run is named, and the versions that don't need it read on") {
    const Forked forked;
    for (const Block block : {forked.leaf, forked.leaf + 1}) {
        const std::string named =
            (block == forked.leaf ? "a leaf" : "a summary") + forked.named + std::to_string(block);
        CAPTURE(named);
        Disk disk = forked.disk;
        flip(disk, block);
        for (const bool read_only : {false, true}) {
            Mounted main(disk, {.keys = {}, .read_only = read_only});
            CHECK(main.list().size() == 200);
            CHECK((main.get("1") == pattern(9000, 1)));

            Mounted all(disk, {.keys = lobby.keys, .read_only = read_only});
            CHECK(all.list() == Names{"main", "old", "test"});
            CHECK(error_of(all.try_get("test/1")) == Error::input_output);
            CHECK(all.environment.warnings.contains(named));
            CHECK(picture_of(all, "old") == forked.sound);
            CHECK(error_of(all->make_directory(all.root(), "main/new")) == Error::read_only);
            CHECK(all.run({"scrub"}) == "failed: " + named + ", is damaged");
            must(all->stop());
            CHECK(all.disk.writes == disk.writes);
        }
        CHECK(refusal(store::mount, disk, {.keys = {"branch=test"}}) ==
              "the top directory of \"test\" can't be read");
    }
}

TEST_CASE("scrub names a sector that can't be read") {
    const Forked forked;
    Mounted volume(forked.disk);
    volume.disk.unreadable = {{forked.leaf * block_size, 512}};
    CHECK(volume.run({"scrub"}).contains(forked.named + std::to_string(forked.leaf)));
}

TEST_CASE("scrub finds a bad copy of the root record or the manifest, and a change mends it") {
    const Forked forked;
    const auto manifests = forked.disk.get<Root>(0).manifests;
    for (const Block block : {Block{0}, Block{1}, manifests[0].start, manifests[1].start}) {
        for (const bool is_before_mount : {false, true}) {
            CAPTURE(block);
            const std::string named = " in block " + std::to_string(block) + " is damaged";
            Mounted volume(forked.disk);
            flip(volume.disk, block);
            if (is_before_mount) {
                volume.remount();
                CHECK(std::exchange(volume.environment.warnings, {}).contains(named));
            }
            CHECK(volume.run({"scrub"}).ends_with(named));
            volume.put("new");
            CHECK(volume.faults() == "");
        }
    }
}

TEST_CASE("with both copies damaged, the store is refused") {
    const Forked forked;
    Disk disk = forked.disk;
    for (const Link& link : disk.get<Root>(0).manifests) {
        flip(disk, link.start);
    }
    CHECK(refusal(store::mount, disk) == "both copies of the store's manifest are damaged");
    flip(disk, 0);
    flip(disk, 1);
    CHECK(refusal(store::mount, disk) == "both copies of the store's root record are damaged");
    CHECK(refusal(store::mount, disk, {.keys = {}, .format = true}).starts_with("both copies"));
    CHECK(disk.writes == forked.disk.writes);
}

TEST_CASE("a damaged journal is refused, unless the store is salvaged") {
    Mounted volume;
    volume.put("old", "in a run");
    volume.remount();
    volume.put("new", "in the journal");
    must(volume->sync());
    flip(volume.disk, journal_start);
    CHECK(volume.run({"scrub"}) == "failed: the journal fails its checksum");
    CHECK(refusal(store::mount, volume.disk).contains("salvaging shows"));
    Mounted salvaged(volume.disk, {.keys = {}, .salvage = true});
    CHECK(salvaged.list() == Names{"old"});
    CHECK(salvaged.get("old") == "in a run");
    CHECK(salvaged.environment.warnings.contains("last changes are missing"));
}

TEST_CASE("a later format is refused by its version, even if one copy of the root is of this") {
    Disk disk = make_store(2 * mib);
    const std::string said =
        "this store has format version 2, and this Baklava reads only version 1";
    const Root old = disk.get<Root>(0);
    Root root = old;
    root.version = 2;
    must(write_root(disk, root));
    for (const Block block : {0, 1}) {
        Disk mixed = disk;
        mixed.set(block * block_size, old);
        CHECK(refusal(store::mount, mixed) == said);
    }
    flip(disk, 0, 500); // It may keep its checksum elsewhere.
    flip(disk, 1, 500);
    CHECK(refusal(store::mount, disk, {.keys = {}, .format = true}) == said);
}

TEST_CASE("an image that lacks only free blocks works, in the room that it has") {
    Disk disk = make_store();
    disk.cut_to(3 * mib + 100);
    Mounted volume(disk);
    volume::Node& file = volume.open("file", protocol::open_create);
    const std::size_t written = must(volume.write(file, 0, pattern(4 * mib)));
    volume->close(file);
    CHECK((written > mib && written < 3 * mib));
    volume.remount();
    CHECK((volume.get("file") == pattern(written)));
    CHECK(volume.run({"scrub"}) == "no faults\n");
}

TEST_CASE("an image that lacks more is read-only or is refused, and says that it is cut short") {
    Mounted volume(Forked().disk);
    volume.put("last", pattern(40000));
    must(volume->sync());
    const Block end = volume.store().root().rotor;
    std::size_t opened = 0;
    for (Block blocks = end - 1; blocks != 0;
         blocks -= blocks > end - 30 ? 1 : std::min(blocks, 5UL)) {
        CAPTURE(blocks);
        Disk disk = volume.disk;
        disk.cut_to(blocks * block_size + 1);
        if (const std::string said = refusal(store::mount, disk); !said.empty()) {
            CHECK(said.contains("cut short"));
            continue;
        }
        ++opened;
        Mounted cut(disk);
        CHECK(cut.environment.warnings.contains("cut short"));
        CHECK((cut.get("2") == pattern(9000, 2)));
        CHECK(error_of(cut.try_get("last")) == Error::input_output);
        CHECK(error_of(cut->make_directory(cut.root(), "new")) == Error::read_only);
        CHECK(cut.run({"scrub"}).starts_with("failed"));
    }
    CHECK(opened >= 10);
}

} // namespace
} // namespace store::test
