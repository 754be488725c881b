// Geometries, table entries, formatting, and what is refused.
#include "tests/fat/mounted.h"

namespace fat::test {
namespace {

using namespace std::string_view_literals;

// Offsets in the boot sector.
constexpr Offset sectors_16 = 19;
constexpr Offset sectors_32 = 32;
constexpr Offset fat32_flags = 40;
constexpr Offset fat32_root = 44;

void check_usable(Mounted& volume) {
    const std::string contents = pattern(2 * volume.geometry.cluster_size + 7);
    volume.make_directory("A folder");
    volume.put("A folder/A file.bin", contents);
    CHECK(volume.fsck() == "");
    CHECK(volume.get("A folder/A file.bin") == contents);
}

TEST_CASE("every sector size, cluster size and unusual field works") {
    const std::vector<std::pair<Offset, std::string>> layouts = {
        {2 * mib, "-F12 -S1024 -s1"},      {8 * mib, "-F12 -S4096 -s2"},
        {16 * mib, "-F12 -s128"},          {32 * mib, "-F12 -S4096 -s128"},
        {32 * mib, "-F16 -S2048 -s2"},     {300 * mib, "-F16 -s64"},
        {300 * mib, "-F32 -S4096 -s1"},    {300 * mib, "-F32 -s8 -f1"},
        {8 * mib, "-F16 -s1 -R7 -a"},      {1 * mib, "-r16 -M0xf9 -h63"},
        {40 * mib, "-F32 -s1 -R9 -b3 -a"},
    };
    for (const auto& layout : layouts) {
        CAPTURE(layout.second);
        Mounted volume(mkfs(layout.first, layout.second));
        check_usable(volume);
    }
}

TEST_CASE("the type changes at 4085 clusters, unless the layout is FAT32's") {
    Disk disk = mkfs(33 * mib, "-F16 -s2 -a");
    disk.set<std::uint8_t>(13, 1);
    const auto with = [&disk](std::uint32_t clusters) {
        const Offset start = disk.get<std::uint16_t>(14) + 2 * disk.get<std::uint16_t>(22) + 32;
        disk.set<std::uint16_t>(sectors_16, 0);
        disk.set(sectors_32, static_cast<std::uint32_t>(start + clusters));
        return read_geometry(disk);
    };
    CHECK(with(4084)->type == Type::fat12);
    CHECK(with(4085)->type == Type::fat16);
    CHECK(with(65524)->type == Type::fat16);
    CHECK(with(65525).error().contains("more clusters"));

    Mounted small(mkfs(2 * mib, "-F32 -s1"));
    CHECK(small.geometry.type == Type::fat32);
    small.put("f", pattern(2000));
    small.remount();
    CHECK(small.get("f") == pattern(2000));
}

TEST_CASE("a boot sector needs no jump, signature or extension, and its code is left alone") {
    Disk disk = floppy();
    const std::string code(512 - 36, 'c');
    disk.poke(0, "\0\0\0"sv);
    disk.poke(36, code);
    Mounted volume(disk);
    volume.put("f", "text");
    CHECK(volume.disk.peek(36, code.size()) == code);
    volume.remount();
    CHECK(volume.get("f") == "text");
}

TEST_CASE("a fixed root may end in mid-sector") {
    Disk disk = floppy();
    disk.set<std::uint16_t>(17, 210);
    Mounted volume(disk);
    CHECK(volume.geometry.data_offset == read_geometry(disk = floppy())->data_offset);
    for (int number = 0; number < 210; ++number) {
        volume.put(std::to_string(number));
    }
    CHECK(error_of(volume.try_open("X", protocol::open_create)) == Error::no_space);
}

TEST_CASE("the FAT32 root may start anywhere") {
    Mounted volume(fat32());
    volume.offline([&] {
        volume.set_table(Cluster::first, 0);
        volume.set_table(Cluster{70000}, 0x0fffffff);
        volume.disk.set<std::uint32_t>(fat32_root, 70000);
        volume.disk.set<std::uint32_t>(6 * 512 + fat32_root, 70000);
    });
    check_usable(volume);
}

TEST_CASE("with mirroring off, only the active table is read and written") {
    Mounted volume(fat32());
    volume.put("old", pattern(3000));
    const Geometry mirrored = volume.geometry;
    const std::string rubbish(512, 'r');
    volume.offline([&] {
        volume.disk.set<std::uint16_t>(fat32_flags, 0x81);
        volume.disk.poke(mirrored.table_offset, rubbish);
    });
    volume.put("new", pattern(3000, 1));
    volume.remount();
    CHECK(volume.get("old") == pattern(3000));
    CHECK(volume.get("new") == pattern(3000, 1));
    CHECK(volume.disk.peek(mirrored.table_offset, 512) == rubbish);
}

TEST_CASE("every end mark ends a chain") {
    for (const Disk& disk : {fat16(), fat32()}) {
        Mounted volume(disk);
        volume.put("f", "text");
        const Cluster cluster = volume.first_cluster("f");
        for (std::uint32_t mark = 0xfffffff8; mark != 0; ++mark) {
            volume.offline([&] { volume.set_table(cluster, mark); });
            CHECK(volume.get("f") == "text");
        }
    }
}

TEST_CASE("FAT32's reserved bits are ignored and kept, and bad clusters are skipped") {
    Mounted volume(fat32());
    volume.offline([&] {
        volume.set_table(Cluster{3}, 0xa0000000);
        volume.set_table(Cluster{4}, 0x0ffffff7);
    });
    volume.put("f", "x");
    must(volume.write(volume.open("f"), 0, pattern(1000)));
    volume.remount();
    CHECK(volume.disk.get<std::uint32_t>(volume.geometry.table_offset + 12) == 0xa0000005);
    CHECK(volume.get("f") == pattern(1000));
}

TEST_CASE("before FAT32, an entry's high cluster word is ignored and kept") {
    Mounted volume(fat16());
    volume.put("F", "text");
    volume.offline([&] { volume.disk.set<std::uint16_t>(volume.root_slot(0) + 20, 0x1234); });
    CHECK(volume.get("F") == "text");
    volume.put("F", "more");
    volume.remount();
    CHECK(volume.disk.get<std::uint16_t>(volume.root_slot(0) + 20) == 0x1234);
}

TEST_CASE("stale hints are not believed, and are right after a change") {
    for (const std::uint32_t hint : {0U, 7U, 0xffffffffU, 0x7fffffffU}) {
        Mounted volume(fat32());
        volume.offline([&] { volume.disk.set(512 + 488, std::array{hint, hint}); });
        CHECK(volume.free_blocks() == volume.geometry.clusters - 1);
        check_usable(volume);
    }
}

TEST_CASE("32 GiB mounts and is listed after reading a few sectors") {
    Disk disk = mkfs(32768 * mib, "-F32 -s8");
    Mounted volume(std::move(disk));
    CHECK(volume.list().empty());
    CHECK(volume.disk.bytes_read < 32 * kib);
    volume.put("f", pattern(100000));
    must(volume->sync());
    // This takes the table through the cache many times over, with a changed page in it.
    volume.put("g", pattern(100000, 1));
    CHECK(volume.free_blocks() == volume.geometry.clusters - 51);
    CHECK(volume.get("g") == pattern(100000, 1));
    volume.remount();
    CHECK(volume.get("g") == pattern(100000, 1));
}

TEST_CASE("formatting suits the size, and aligns the data to pages") {
    const std::vector<std::pair<Offset, Type>> sizes = {
        {64 * kib, Type::fat12},  {1440 * kib + 100, Type::fat12}, {2 * mib - 512, Type::fat12},
        {16 * mib, Type::fat12},  {17 * mib, Type::fat16},         {256 * mib, Type::fat16},
        {511 * mib, Type::fat16}, {512 * mib, Type::fat32},        {9000 * mib, Type::fat32},
    };
    for (const auto& size : sizes) {
        CAPTURE(size.first);
        Mounted volume(Disk(size.first), {.format = true});
        CHECK(volume.geometry.type == size.second);
        CHECK(volume.geometry.data_offset % 4096 == 0);
        CHECK(complaints(volume.disk) == "");
        check_usable(volume);
    }
    Disk tiny(8 * kib);
    CHECK(refusal(tiny, {.format = true}).contains("at least 64 KiB"));
}

TEST_CASE("what is not FAT is named, and never formatted") {
    struct Foreign {
        Offset offset;
        std::string_view bytes;
        std::string_view words;
    };
    for (const Foreign& foreign : {
             Foreign{0, "\xeb\x76\x90\x45XFAT   ", "exFAT"},
             Foreign{0, "\xeb\x52\x90NTFS    \0\2\x08\0\0\0\0\0\0\0\xf8"sv, "NTFS"},
             Foreign{1080, "\x53\xef", "ext4"},
             Foreign{0, "LUKS\xba\xbe\0\2"sv, "LUKS"},
             Foreign{0, "QFI\xfb\0\0\0\3"sv, "qcow2"},
             Foreign{0, "conectix", "dynamic VHD"},
             Foreign{64, "\x7f\x10\xda\xbe", "VDI"},
             Foreign{512, "EFI PART", "partitioned disk (GPT)"},
             Foreign{494, "\x80\0\0\0\x0c\0\0\0\0\x08\0\0\0\x08\0\0\x55\xaa"sv, "disk (MBR)"},
             Foreign{0, "Dear diary, today I", "not a FAT volume"},
             Foreign{4 * mib - 1, "!", "not a FAT volume"},
         }) {
        Disk disk(4 * mib);
        disk.poke(foreign.offset, foreign.bytes);
        const std::string message = refusal(disk, {.format = true});
        CHECK_MESSAGE(message.contains(foreign.words), message);
        CHECK(disk.writes == 0);
    }
    Disk blank(4 * mib);
    CHECK(refusal(blank).contains("all zeros"));
    CHECK(refusal(blank, {.read_only = true, .format = true}).contains("all zeros"));
}

TEST_CASE("an image that ends early gives the bytes that it has, and is not written beyond") {
    Mounted volume(mkfs(8 * mib, "-F16 -s2"));
    volume.put("gone", pattern(3000));
    volume.put("whole", pattern(1100, 1));
    volume.put("cut", pattern(5000, 2));
    volume.remove("gone");
    const Offset start = volume.geometry.offset_of(volume.first_cluster("cut"));
    volume.offline([&] { volume.disk.cut_to(start + 1500); });

    CHECK(volume.get("whole") == pattern(1100, 1));
    CHECK(volume.environment.warnings == "");
    Node& cut = volume.open("cut");
    CHECK(volume.try_read(cut, 0, 1500) == pattern(1500, 2));
    CHECK(error_of(volume.try_read(cut, 0, 1501)) == Error::input_output);
    CHECK(error_of(volume.write(cut, 5000, "x")) == Error::input_output);
    CHECK(must(volume->place(cut, 0, true, 8)).extents == std::vector<fs::Extent>{{start, 1500}});
    CHECK(error_of(volume->place(cut, 1500, false, 8)) == Error::input_output);
    CHECK(volume.environment.warnings ==
          "\"cut\" reaches beyond the end of the image, which is cut short\n");
    CHECK(volume.free_blocks() == 3);
    Node& made = volume.open("new", protocol::open_create);
    CHECK(volume.write(made, 0, pattern(9000)) == 3072);
    CHECK(error_of(volume.write(made, 3072, "x")) == Error::no_space);
}

TEST_CASE("a directory that the image ends in gives the entries that it has") {
    Mounted volume(fat16());
    volume.make_directory("D");
    volume.put("D/FIRST", "text");
    for (int number = 0; number < 20; ++number) {
        volume.put("D/F" + std::to_string(number));
    }
    volume.offline([&] { volume.disk.cut_to(volume.geometry.offset_of(Cluster{4})); });
    CHECK(volume.get("D/FIRST") == "text");
    CHECK(error_of(volume.try_open("D/F19")) == Error::input_output);
    CHECK(error_of(volume->format().name_hashes(volume.open("D"))) == Error::input_output);
    CHECK(volume.environment.warnings.contains("\"D\" reaches beyond the end of the image"));
}

TEST_CASE("the floppies of DOS 1 have no parameters") {
    for (const auto& layout :
         std::vector<std::pair<Offset, std::string>>{{160, "-s1 -r64 -M0xfe"},
                                                     {180, "-s1 -r64 -M0xfc"},
                                                     {320, "-s2 -r112 -M0xff"},
                                                     {360, "-s2 -r112 -M0xfd"}}) {
        Mounted volume(mkfs(layout.first * kib, "-a -F12 -g1/1 " + layout.second));
        volume.put("OLD", pattern(2400));
        const std::string boot = volume.disk.peek(0, atom_size);
        volume.offline([&] { volume.disk.poke(0, std::string(atom_size, '\0')); });
        CHECK(volume.get("OLD") == pattern(2400));
        volume.put("NEW", pattern(2400, 1));
        volume.offline([&] { volume.disk.poke(0, boot); });
        volume.put("LAST");
        CHECK(volume.fsck() == "");
        CHECK(volume.get("NEW") == pattern(2400, 1));
    }
}

TEST_CASE("a volume that ends within its tables is refused") {
    Disk disk = floppy();
    for (const Offset size : {9 * kib, 4 * kib, Offset{512}, Offset{100}, Offset{0}}) {
        disk.cut_to(size);
        CHECK(refusal(disk).contains("cut short"));
    }
}

} // namespace
} // namespace fat::test
