// Volumes that can't be read or changed in full.
#include "tests/ext/mounted.h"

namespace ext::test {
namespace {

// As a volume is that has too many files.
const Options unsurveyed{.keys = {"survey_steps=0"}};

// `d` has an index, if the volume has those.
Disk sample(const std::string& options) {
    Mounted volume(mkfs(2 * mib, "-b 1024 " + options));
    volume.make_directory("d");
    for (int number = 0; number < 20; ++number) {
        volume.put("d/" + std::to_string(number) + std::string(100, 'x'));
    }
    volume.put("file", pattern(20 * kib));
    volume.put("other", "text");
    volume.remount();
    return volume.disk;
}

Disk edited(Disk disk, const std::string& commands) {
    debugfs(disk, commands);
    return disk;
}

void check_damaged(Mounted& volume) {
    CHECK(volume.environment.warnings.contains("damaged"));
    CHECK(error_of(volume.try_open("new", protocol::open_create)) == Error::read_only);
    CHECK(volume.get("other") == "text");
}

// The names that a listing gives before its error.
std::size_t count_until_error(Mounted& volume, std::string_view path) {
    volume::Node& directory = volume.open(path);
    std::size_t count = 0;
    std::uint64_t position = 0;
    for (std::size_t before = 1; count != before;) {
        before = count;
        if (!volume->list(directory, position, [&](auto, auto&&, auto next) {
                position = next;
                return ++count != 0;
            })) {
            return count;
        }
    }
    FAIL("the listing ended well");
    return 0;
}

TEST_CASE("a feature that isn't supported is named") {
    const Disk disk = sample("-t ext4");
    for (const std::string name : {"compression", "dirdata", "FEATURE_I30"}) {
        CHECK(refusal(edited(disk, "feature " + name), {.read_only = true}).contains(name));
    }
    for (const std::string name : {"quota", "verity", "encrypt", "ea_inode", "FEATURE_R30"}) {
        Mounted volume(edited(disk, "feature " + name));
        CHECK(volume.environment.warnings.contains(name));
        CHECK(volume.is_read_only());
        CHECK(volume.get("other") == "text");
    }
    CHECK(!Mounted(edited(disk, "feature FEATURE_C30")).is_read_only());
    CHECK(Mounted(edited(disk, "ssv state 3")).environment.warnings.contains("e2fsck"));
    Mounted secret(edited(disk, "feature encrypt\nsif file flags 0x80800\nsif d flags 0x81800"));
    CHECK(error_of(secret.try_get("file")) == Error::access_denied);
    CHECK(error_of(secret.try_get("d/a")) == Error::access_denied);
}

TEST_CASE("no file reaches the volume's own metadata") {
    const Disk disk = sample("-t ext3");
    for (const Offset block :
         {Offset{1}, Offset{2}, ask(disk, "stats", "block bitmap at "),
          ask(disk, "stats", "inode table at ") + 3, ask(disk, "bmap <8> 1000"),
          ask(disk, "stat <8>", "(DIND):"), Offset{5000}}) {
        for (const std::string field : {"block[0]", "block[IND]"}) {
            CAPTURE(block);
            Mounted volume(edited(disk, "sif file " + field + " " + std::to_string(block)));
            volume::Node& file = volume.open("file");
            const Offset offset = field.contains('0') ? 0 : 12 * kib;
            CHECK(error_of(volume->place(file, offset, false, 8)) == Error::input_output);
            CHECK(error_of(volume.try_get("file")) == Error::input_output);
            check_damaged(volume);
        }
    }
}

TEST_CASE("a block that has two owners is neither read nor written as a file's") {
    Mounted made(sample("-t ext3"));
    made.put("third", "text");
    made.debug("ea_set third user.long " + std::string(300, 'v') + "\nsymlink link " +
               std::string(80, 't'));
    const Disk disk = made.disk;
    for (const Offset block :
         {ask(disk, "bmap d 1"), ask(disk, "bmap third 0"), ask(disk, "bmap link 0"),
          ask(disk, "bmap file 1"), ask(disk, "stat file", "(IND):"),
          ask(disk, "stat third", "ACL: ")}) {
        CAPTURE(block);
        const Disk crossed = edited(disk, "sif file block[0] " + std::to_string(block));
        CHECK(error_of(Mounted(crossed, {.read_only = true}).try_get("file")) ==
              Error::input_output);
        Mounted volume(crossed);
        CHECK(!volume->place(volume.open("file"), 0, true, 8));
        CHECK(volume.list("d").size() == 20);
        check_damaged(volume);
    }
}

TEST_CASE("no block is given away that a file has and the bitmap calls free") {
    const Disk disk = sample("-t ext3");
    const std::string block = std::to_string(ask(disk, "bmap other 0"));
    const Disk wrong = edited(disk, "freeb " + block + "\nsetb 2047");
    Mounted volume(wrong);
    CHECK(error_of(volume.try_open("new", protocol::open_create)) == Error::input_output);
    check_damaged(volume);

    Mounted large(wrong, unsurveyed);
    CHECK(error_of(large->place(large.open("other"), 0, true, 8)) == Error::input_output);
    Mounted again(wrong, unsurveyed);
    CHECK(error_of(again.write(again.open("other"), 0, "x")) == Error::input_output);
    check_damaged(again);
}

TEST_CASE("a directory that has one block many times gives its names once") {
    const Disk disk = sample("-t ext2 -O ^dir_index");
    Mounted volume(edited(disk, "sif d block[2] " + std::to_string(ask(disk, "bmap d 1"))));
    CHECK(count_until_error(volume, "d") < 20);
}

TEST_CASE("a bitmap that is wrong gives no block away") {
    const Disk disk = sample("-t ext3");
    const std::string table = std::to_string(ask(disk, "stats", "inode table at "));
    for (const std::string& commands : {"freeb " + table, "freeb " + table + "\nsetb 2047"}) {
        Mounted volume(edited(disk, commands), unsurveyed);
        CHECK(error_of(volume.write(volume.open("other"), 9 * kib, "x")) == Error::input_output);
        check_damaged(volume);
    }
}

TEST_CASE("checksums are heeded") {
    Disk disk = sample("-t ext4");
    SUBCASE("of an inode") {
        disk.poke(ask(disk, "imap file", "at block ") * kib +
                      (ask(disk, "stat file", "Inode: ") - 1) % 4 * 256 + 8,
                  "xx");
        Mounted volume(disk);
        CHECK(count_until_error(volume, "") == 3);
        check_damaged(volume);
    }
    SUBCASE("of a block of names, whose neighbours are still listed") {
        disk.poke(ask(disk, "bmap d 1") * kib + 20, "y");
        Mounted volume(disk);
        CHECK(count_until_error(volume, "d") >= 12);
        check_damaged(volume);
    }
    SUBCASE("of an index, without which all names are still found") {
        disk.poke(ask(disk, "bmap d 0") * kib + 40, "yy");
        Mounted volume(disk);
        CHECK(volume.get("d/7" + std::string(100, 'x')) == "");
        CHECK(count_until_error(volume, "d") == 20);
        check_damaged(volume);
    }
    SUBCASE("of the superblock") {
        disk.poke(superblock + offsetof(ext2_super_block, s_volume_name), "x");
        CHECK(refusal(disk).contains("checksum"));
    }
}

TEST_CASE("a directory with two names, or inside itself, is not entered") {
    for (const char* commands : {"ln d d/loop", "ln / d/loop", "ln <8> d/loop"}) {
        Mounted volume(edited(sample("-t ext3"), commands));
        CHECK(error_of(volume.try_open("d/loop")) == Error::input_output);
        check_damaged(volume);
    }
}

TEST_CASE("a list of orphans that loops comes to an end") {
    const Disk disk = sample("-t ext3");
    const std::string number = std::to_string(ask(disk, "stat file", "Inode: "));
    Mounted volume(edited(disk, "unlink file\nssv last_orphan " + number + "\nsif <" + number +
                                    "> dtime @" + number + "\nsif <" + number + "> links_count 0"));
    check_damaged(volume);
}

TEST_CASE("an image that is cut short gives the files that it has") {
    Disk disk = sample("-t ext2");
    disk.cut_to(ask(disk, "bmap other 0") * kib);
    Mounted volume(disk);
    CHECK(volume.is_read_only());
    CHECK(volume.get("file") == pattern(20 * kib));
    CHECK(error_of(volume.try_get("other")) == Error::input_output);
}

TEST_CASE("a device that fails is told at every sync, and keeps a sound volume") {
    Mounted volume(sample("-t ext4"));
    volume.put("new", "text");
    volume.disk.failing_flushes = true;
    CHECK(!volume->sync());
    volume.disk.failing_flushes = false;
    CHECK(!volume->sync());
    CHECK(!volume->make_directory(volume.root(), "e"));
    CHECK(!volume->stop());
    CHECK(Mounted(volume.disk).fsck() == "");
}

} // namespace
} // namespace ext::test
