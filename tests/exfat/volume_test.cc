// Volumes as other systems make them, and as `format` does.
#include "tests/exfat/mounted.h"

namespace exfat::test {
namespace {

constexpr Offset gib = 1024 * mib;

// Edits the boot sector, and writes both regions anew.
void edit_boot(Disk& disk, const std::function<void(BootSector&)>& edit) {
    auto boot = disk.get<BootSector>(0);
    edit(boot);
    const std::size_t sector = std::size_t{1} << boot.sector_shift;
    std::string region(reinterpret_cast<const char*>(&boot), sizeof boot);
    region.resize((region_sectors - 1) * sector);
    const std::uint32_t sum = boot_checksum(text_bytes(region));
    while (region.size() < region_sectors * sector) {
        region.append(reinterpret_cast<const char*>(&sum), sizeof sum);
    }
    disk.poke(0, region + region);
}

// Edits the root's slot of that type.
void edit_root(Disk& disk, Type type, const std::function<void(Slot&)>& edit) {
    Offset at = judge(disk).folders[0].extents[0].offset;
    while (disk.get<Slot>(at).type != type) {
        at += slot_size;
    }
    auto slot = disk.get<Slot>(at);
    edit(slot);
    disk.set(at, slot);
}

TEST_CASE("sectors of 4,096 bytes, and clusters of 32 MiB") {
    Disk wide = mkfs(8 * mib, "-c8K");
    edit_boot(wide, [](BootSector& boot) {
        boot.sector_shift += 3;
        boot.cluster_shift -= 3;
        boot.sectors /= 8;
        boot.table_sector /= 8;
        boot.table_sectors = (boot.table_sectors + 7) / 8;
        boot.heap_sector /= 8;
    });
    for (const Disk& disk : {wide, mkfs(gib, "-c32M -b32M")}) {
        Mounted volume(disk);
        volume.put("f", pattern(20'000));
        volume.remount();
        CHECK(volume.get("f") == pattern(20'000));
        CHECK(volume.disk.show_to("fsck.exfat -n").contains("clean. directories 1, files 1"));
    }
}

TEST_CASE("a file has a chain only once it is in pieces") {
    Mounted volume;
    volume.put("f", pattern(2000));
    CHECK(head_of(volume.set_of("f")).stream.flags == (may_allocate | no_chain));
    volume.offline([&, first = volume.first_cluster("f")] { volume.set_table(first, first); });
    CHECK(volume.get("f") == pattern(2000));
    volume.put("behind", "x");
    must(volume.write(volume.open("f"), 2000, pattern(2000)));
    CHECK(head_of(volume.set_of("f")).stream.flags == may_allocate);
    CHECK(volume.fsck() == "");
    CHECK(volume.get("f") == pattern(2000) + pattern(2000));
}

TEST_CASE("bytes beyond the valid length read as zeros, and no route shows them") {
    Mounted volume;
    volume.put("f", pattern(3000));
    volume.edit_head("f", [](Head& head) { head.stream.valid = 700; });
    std::string expected = pattern(700) + std::string(2300, '\0');
    CHECK(volume.get("f") == expected);
    volume::Node& file = volume.open("f");
    for (const bool for_writing : {false, true}) {
        CHECK(must(volume->place(file, 0, for_writing, 8)).length == 700);
        CHECK(must(volume->place(file, 700, for_writing, 8)).extents.empty());
    }
    must(volume.write(file, 2000, "x"));
    expected[2000] = 'x';
    CHECK(head_of(volume.set_of("f")).stream.valid == 2001);
    // Not every system heeds that length, so a file that grows has no old bytes on the device.
    must(volume->resize(file, 3001));
    expected += '\0';
    CHECK(volume.disk.peek(volume.offset_of("f"), 3001) == expected);
    CHECK(volume.fsck() == "");
    CHECK(volume.get("f") == expected);
}

TEST_CASE("times have steps of 10 ms, and their own zone if they record one") {
    constexpr Time noon = 1'709'208'000 * second; // 2024-02-29 12:00:00 UTC
    constexpr Time time = noon + 1'230'000'000;
    Mounted volume(mkfs(), {.keys = {"zone=7200"}});
    volume.put("f");
    must(volume->set_times(volume.open("f"), time, time + 9'999'999));
    volume.remount();
    CHECK(volume.stat("f").modified == time);
    CHECK(volume.stat("f").accessed == noon);
    for (const auto& [zone, minutes_east] :
         {std::pair{0x80, 0}, {0x80 + 22, 330}, {0xff, -15}, {0xc0, -960}, {0, 120}, {0x7f, 120}}) {
        volume.edit_head("f", [&](Head& head) { head.file.modified_zone = zone; });
        CHECK(volume.stat("f").modified == time - minutes_east * second * 60);
    }
}

TEST_CASE("the volume's own table says which names are the same") {
    Mounted volume;
    for (const char* name : {"é", "ς", "ß", "SS", "😀.txt"}) {
        volume.put(name, name);
    }
    CHECK(volume.get("É") == "é");
    CHECK(volume.get("Σ. ") == "ς");
    CHECK(volume.get("ss") == "SS");
    CHECK(volume.canonical("😀.TXT") == "😀.txt");
    CHECK(volume.fsck() == "");

    // This one has the letters of ASCII, and makes U+0100 the capital of U+00FF.
    std::u16string table{0xffff, 'a'};
    table += u"ABCDEFGHIJKLMNOPQRSTUVWXYZ" + std::u16string{0xffff, 0xff - '{', 0x100};
    const ConstBytes bytes = std::as_bytes(std::span(table));
    volume.offline([&] {
        edit_root(volume.disk, type_up_case, [&](Slot& slot) {
            must(volume.disk.write(volume.geometry.offset_of(slot.first), bytes));
            slot.size = bytes.size();
            slot.word = add_up(0U, bytes);
        });
    });
    volume.put("É", "other");
    volume.put("ÿ", "last");
    CHECK(volume.get("é") == "é");
    CHECK(volume.get("Ā") == "last");
    CHECK(head_of(volume.set_of("ÿ")).stream.name_hash == 1);
    CHECK(!volume.warned("damaged"));
}

TEST_CASE("names that no path can hold, and twins, stay reachable") {
    Mounted volume;
    const auto spell = [&](const char* name, std::u16string_view units) {
        volume.put(name, name);
        volume.edit_set(
            name, [&](Set& set) { std::memcpy(&set[2].checksum, units.data(), 2 * units.size()); });
    };
    spell("one", u"a/b");
    spell("two", u"\xd800ÿz");
    spell("12", u"..");
    spell("dot", u"x. ");
    volume.put("x", "plain");
    volume.put("same", "first");
    spell("also", u"same");
    CHECK(volume.get("a%2Fb") == "one");
    CHECK(volume.get("%D800ÿz") == "two");
    CHECK(volume.get("%2E%2E") == "12");
    CHECK(volume.get("same") == "first");
    CHECK(volume.get(volume.list()[4]) == "also");
    CHECK(volume.warned("\"same\" is there twice"));
}

TEST_CASE("a vendor's slots and clusters go wherever their file goes, and with it") {
    Mounted volume;
    volume.make_directory("d");
    volume.put("d/victim");
    const Offset free = volume.free_blocks();
    volume.put("clip", "text");
    const Cluster last{volume.geometry.clusters + 1};
    const Set extras{vendor_slot(),
                     {.type = 0xe1, .detail = may_allocate | no_chain, .first = last, .size = 9}};
    volume.edit_set("clip", [&](Set& set) {
        set.insert(set.end(), extras.begin(), extras.end());
        volume.set_taken(last, true);
    });
    must(volume.write(volume.open("clip"), 4, " and more"));
    volume.remount();
    std::string path = "clip";
    for (const std::string& next : Names{"Clip", std::string(200, 'n'), "d/clip", "d/victim"}) {
        must(volume.rename(std::exchange(path, next), next));
        const Set kept = extras_of(volume.set_of(next.substr(next.find('/') + 1)));
        CHECK(std::ranges::equal(std::as_bytes(std::span(kept)), std::as_bytes(std::span(extras))));
        volume.remount();
        CHECK(own_complaints(volume.disk) == "");
    }
    CHECK(volume.get(path) == "text and more");
    volume.remove(path);
    CHECK(volume.fsck() == "");
    CHECK(volume.free_blocks() == free - 1); // The root has grown.
}

TEST_CASE("a directory may have no size, or no cluster, or rubbish behind its end") {
    Mounted volume;
    for (const char* name : {"unsized", "bare", "littered"}) {
        volume.make_directory(name);
    }
    volume.put("unsized/f", "text");
    volume.put("old", "gone");
    const Set old = volume.set_of("old");
    volume.remove("old");
    volume.edit_head("unsized", [](Head& head) { head.stream.size = head.stream.valid = 0; });
    volume.edit_head("bare", [&](Head& head) {
        volume.set_taken(std::exchange(head.stream.first, Cluster::none), false);
        head.stream.size = head.stream.valid = 0;
        head.stream.flags = may_allocate;
    });
    volume.offline([&, at = volume.offset_of("littered")] {
        must(volume.disk.write(at + 3 * slot_size, std::as_bytes(std::span(old))));
    });
    CHECK(volume.get("unsized/f") == "text");
    CHECK(volume.list("littered") == Names{});
    volume.put("littered/new");
    for (int number = 0; number < 9; ++number) {
        volume.put("unsized/" + std::to_string(number));
        volume.put("bare/" + std::to_string(number));
    }
    CHECK(volume.fsck() == "");
    CHECK(volume.list("littered") == Names{"new"});
    CHECK(volume.list("unsized").size() + volume.list("bare").size() == 19);
    CHECK(volume.environment.warnings == "");
}

TEST_CASE("TexFAT is read-only, by its active table and bitmap") {
    Mounted plain(mkfs(4 * mib, "-c4K"));
    plain.put("f", "text");
    plain.remount();
    Disk disk = plain.disk;
    const auto boot = disk.get<BootSector>(0);
    const Offset size = Offset{boot.table_sectors} * atom_size;
    disk.poke(plain.geometry.table_offset + size, disk.peek(plain.geometry.table_offset, size));
    edit_root(disk, type_bitmap, [](Slot& slot) { slot.detail = 1; });
    disk.poke(plain.geometry.table_offset, std::string(size, '\0'));
    edit_boot(disk, [](BootSector& each) {
        each.tables = 2;
        each.flags = BootSector::second_table_active;
    });
    Mounted volume(disk);
    CHECK(volume.get("f") == "text");
    CHECK(error_of(volume.try_open("new", protocol::open_create)) == Error::read_only);
    CHECK(volume.environment.warnings ==
          "the volume is TexFAT, with two tables, and is opened read-only\n");
}

TEST_CASE("the volume is durably dirty before a write route, and reading writes nothing") {
    Mounted volume;
    volume.put("f", "text");
    volume.remount();
    const Disk before = volume.disk;
    CHECK(volume.get("f") == "text");
    must(volume->sync());
    volume.remount();
    CHECK(volume.disk.writes == before.writes);

    volume.disk.recording = true;
    must(volume->place(volume.open("f"), 0, true, 1));
    CHECK(is_dirty(volume.disk));
    CHECK(volume.disk.events.back().bytes.empty());
    volume.remount();
    CHECK(volume.disk.equals(before));
}

TEST_CASE("many operations share three barriers") {
    Mounted volume;
    volume.make_directory("d");
    must(volume->sync());
    volume.disk.flushes = 0;
    for (int number = 0; number < 60; ++number) {
        volume.put("d/file number " + std::to_string(number), pattern(700));
    }
    must(volume->sync());
    CHECK(volume.disk.flushes == 3);
}

TEST_CASE("format makes the same sound volume each time, with the usual up-case table") {
    const Options options{.format = true, .blank = {.label = "Fotos é 😀", .seed = {7}}};
    for (const Offset size : {mib, 64 * mib + 777, 300 * mib, 128 * gib}) {
        Mounted volume(Disk(size), options);
        CHECK(volume.disk.equals(Mounted(Disk(size), options).disk));
        CHECK(must(volume->format().nameplate()).label == "Fotos é 😀");
        CHECK(volume.disk.show_to("fsck.exfat -n").contains(": clean."));
        edit_root(volume.disk, type_up_case, [](Slot& slot) { CHECK(slot.word == 0xe619d30d); });
    }
    Disk blank(mib);
    for (const char* label : {"twelve chars", "a:b"}) {
        CHECK(refusal(blank, {.format = true, .blank = {.label = label}}).contains(label));
    }
    Disk small(mib - 1);
    CHECK(refusal(small, options).contains("from 1 MiB"));
    CHECK(blank.writes + small.writes == 0);
}

TEST_CASE("a volume of 16 TiB takes little reading and little memory, and files of any size") {
    Mounted volume(Disk(16384 * gib), {.format = true, .blank = {.is_zeroed = true}});
    volume.environment.memory = 2 * mib;
    volume.options.format = false;
    volume.put("film", "start");
    volume.edit_head("film", [&](Head& head) {
        head.stream.size = 9000 * gib;
        const Offset taken = index_of(head.stream.first) + volume.geometry.clusters_for(9000 * gib);
        volume.disk.poke(volume.geometry.data_offset,
                         std::string(taken / 8, '\xff') + static_cast<char>((1 << taken % 8) - 1));
    });
    volume.make_directory("d");
    volume.put("d/far", "text");
    volume.offline([&] { volume.disk.bytes_read = 0; });
    CHECK(volume.disk.bytes_read < 64 * kib);
    CHECK(volume.get("d/far") == "text");
    CHECK(must(volume.try_read(volume.open("film"), 9000 * gib - 2, 9)) == std::string(2, '\0'));
    CHECK(volume.disk.bytes_read < 5 * mib);
    CHECK(volume.environment.warnings == "");
}

} // namespace
} // namespace exfat::test
