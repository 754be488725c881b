#include <random>
#include <tuple>

#include "tests/partition/image.h"

namespace partition {
namespace {

#define CHECK_SAYS(text, part) CHECK_MESSAGE((text).find(part) != std::string::npos, (text))

// Partition 1, the extended 3, and the logical 5 and 6, of which 6 holds FAT.
void add_chain(Image& image) {
    image.mbr_entry(0, 0, 0x0c, 8, 8);
    image.mbr_entry(0, 2, 0x0f, 100, 100);
    image.mbr_entry(100, 0, 0x0c, 2, 10);
    image.mbr_entry(100, 1, 0x05, 50, 50);
    image.mbr_entry(150, 0, 0x83, 3, 20);
    image.fat(153, 20);
}

TEST_CASE("without a table the whole file is chosen") {
    Image image;
    SUBCASE("zeros") {}
    SUBCASE("qcow2") {
        image.text(0, 0, "QFI\xfb");
    }
    SUBCASE("a boot message where the table would be") {
        image.fat(0, 256);
        image.text(0, 440, std::string(70, 'x'));
    }
    SUBCASE("an entry for the volume itself") {
        image.fat(0, 256);
        image.mbr_entry(0, 0, 0x01, 0, 256);
    }
    SUBCASE("boot code that passes for an entry") {
        image.text(0, 3, "NTFS    ");
        image.mbr_entry(0, 0, 0x72, 0x6f6d6572, 0x20657620);
    }
    SUBCASE("a volume over an old GPT") {
        image.gpt(10, 19);
        image.text(0, 446, std::string(64, '\0'));
        image.fat(0, 256);
    }
    CHECK(image.outcome() == "0+256");
    CHECK(image.outcome(1) == "there is no partition 1: the disk has no partition table");
}

TEST_CASE("a table wins over the remains of an old boot sector") {
    Image image;
    image.fat(0, 256);
    image.mbr_entry(0, 1, 0x83, 8, 100);
    CHECK(image.outcome() == "8+100");
}

TEST_CASE("logical partitions count from 5, in sectors of either size on either disk") {
    for (const Offset sector : {512, 4096}) {
        for (const Offset block_size : {512, 4096}) {
            Image image(sector);
            add_chain(image);
            CHECK(image.outcome({}, block_size).ends_with("chooses another\n153+20"));
            CHECK(image.outcome(1, block_size) == "8+8");
            CHECK(image.outcome(5, block_size) == "102+10");
            CHECK_SAYS(image.outcome(3, block_size), "partition 3 is an extended one");
            CHECK_SAYS(image.outcome(2, block_size), "there is no partition 2");
        }
    }
}

TEST_CASE("a volume found at the wrong sector size doesn't count") {
    Image image(4096);
    image.mbr_entry(0, 0, 0x0c, 8, 56);
    image.mbr_entry(0, 1, 0x83, 64, 100); // in small sectors, where the first one starts
    image.fat(8, 56);
    CHECK(image.outcome().ends_with("\n8+56"));
}

TEST_CASE("of two marks, the one nearer the start says what a file holds") {
    Image image;
    const auto type_of = [&](Extent file) { return known_formats().recognise(image, file)->type; };
    image.text(32, 0, "SKUL\xba\xbe");
    CHECK(type_of({0, image.size()}) == "crypt");
    CHECK(type_of({0, 16384 + 5}).empty()); // the mark ends beyond the file
    image.fat(0, 256);
    CHECK(type_of({0, image.size()}) == "fat");
    image.text(0, 0, "LUKS\xba\xbe");
    CHECK(type_of({0, image.size()}) == "crypt");
}

TEST_CASE("a chain that loops or breaks gives what comes before") {
    Image image;
    add_chain(image);
    for (const auto& [link, flaw] : {std::pair{0, "loops"},
                                     {50, "loops"},
                                     {90, "is broken"},
                                     {9000, "leads beyond the end of the disk"}}) {
        image.mbr_entry(150, 1, 0x05, link, 5);
        CHECK(image.outcome(6) ==
              "the chain of logical partitions " + std::string(flaw) + "\n153+20");
    }
}

TEST_CASE("several FAT partitions are listed, and so are several without") {
    Image image;
    add_chain(image);
    image.fat(102, 10, "PHOTOS \x1b   ");
    CHECK_SAYS(image.outcome(),
               "stack file:\n  partition 5: 5 KiB, FAT, \"PHOTOS ?\"\n  partition 6: 10 KiB");
    image.put(102, 11, 0);
    image.put(153, 11, 0);
    CHECK_SAYS(image.outcome(), "no partition holds FAT; the disk has:\n  partition 1: 4 KiB\n");
}

TEST_CASE("an EFI partition is never the default on a stick") {
    Image image;
    image.mbr_entry(0, 0, 0xef, 8, 20);
    image.fat(8, 20, "EFI        ");
    CHECK(image.outcome() == "8+20");
    image.mbr_entry(0, 1, 0x07, 100, 40);
    CHECK_SAYS(image.outcome(), "has:\n  partition 1: 10 KiB, EFI, FAT, \"EFI\"\n  partition 2:");
    CHECK(image.outcome(1) == "8+20");
    image.fat(100, 40, "DATA       ");
    CHECK(image.outcome() ==
          "using partition 2: 20 KiB, FAT, \"DATA\", of 2; --partition all shows each, and "
          "--partition N chooses another\n100+40");
}

TEST_CASE("a boot volume stays the default beside a system that opens too") {
    for (const auto& [boot, system] : {std::pair{0x0c, 0x83}, {0xef, 0x83}, {0xef, 0x07}}) {
        Image image;
        image.mbr_entry(0, 0, boot, 8, 20);
        image.fat(8, 20);
        image.mbr_entry(0, 1, system, 100, 40);
        image.text(102, 56, "\x53\xef");
        const auto start_for = [&](const Wish& wish) {
            return choose(image, 512, known_formats(), wish).bytes.value_or(Extent{}).offset / 512;
        };
        CHECK(start_for({{}, {"ext", "fat"}, {"fat"}}) == 8);
        CHECK(start_for({{}, {"ext"}, {"fat"}}) == 100);
    }
}

TEST_CASE("what no server opens is known by name, and a packed disk has a remedy") {
    using namespace std::string_view_literals;
    for (const auto& [at, magic, title, remedy] :
         {std::tuple{3, "NTFS    "sv, "NTFS", ""},
          {0x10040, "_BHRfS_M", "Btrfs", ""},
          {0, "XFSB", "XFS", ""},
          {0x200, "LABELONE\1\0\0\0\0\0\0\0crc.\x20\0\0\0LVM2 001"sv, "LVM", ""},
          {0, "KDMV", "VMDK", "-f vmdk"},
          {0, "vhdxfile", "VHDX", "-f vhdx"},
          {64, "\x7f\x10\xda\xbe", "VDI", "-f vdi"},
          {0, "\x1f\x8b\x08", "gzip", "`gzip "},
          {0, "\xfd\x37zXZ", "xz", "`xz "},
          {0, "\x28\xb5\x2f\xfd", "zstd", "`zstd "},
          {0, "BZh91AY&SY", "bzip2", "`bzip2 "},
          {0, "PK\3\4", "zip", "`unzip "}}) {
        Image image;
        image.text(0, at, magic);
        const block::Contents found = *known_formats().recognise(image, {0, image.size()});
        REQUIRE(found.title == title);
        CHECK(found.type.empty());
        CHECK(found.foreign->is_packed == (*remedy != '\0'));
        CHECK(found.foreign->words().contains(remedy));
    }
}

TEST_CASE("an impossible MBR is refused with its cause") {
    Image image;
    add_chain(image);
    SUBCASE("cut short") {
        image.bytes.resize(160 * image.sector);
        CHECK(image.outcome(6) == "153+7");
        CHECK(image.outcome(5) == "102+10");
        image.bytes.resize(152 * image.sector);
        CHECK_SAYS(image.outcome(), "partition 6 lies beyond the end of the disk");
    }
    SUBCASE("overlaps") {
        image.mbr_entry(0, 1, 0x83, 170, 10);
        CHECK_SAYS(image.outcome(), "partition 6 overlaps partition 2");
        image.mbr_entry(100, 0, 0x0c, 2, 49);
        CHECK_SAYS(image.outcome(5), "partition 5 overlaps the table itself");
    }
    SUBCASE("empty") {
        image.text(0, 446, std::string(64, '\0'));
        CHECK_SAYS(image.outcome(), "an empty partition table");
    }
    SUBCASE("unreadable") {
        for (const Offset at : {0, 150, 153}) {
            image.bad_byte = at * image.sector;
            CHECK_SAYS(image.outcome(), "can't be read: Input/output error");
        }
    }
}

TEST_CASE("a damaged GPT gives way to its backup") {
    for (const Offset sector : {512, 4096}) {
        for (const auto& [at, offset, flaw] :
             {std::tuple{1, 0, "is missing"},
              {1, 12, "has a header of an impossible size"},
              {1, 60, "has a wrong checksum in its header"},
              {2, 256 + 32, "has a wrong checksum for its entries"}}) {
            Image image(sector);
            image.gpt(10, 19);
            CHECK(image.outcome(3) == "10+10");
            image.put<std::uint8_t>(at, offset, 7);
            const std::string expected =
                "the GPT " + std::string(flaw) + ", so its backup is used\n10+10";
            CHECK(image.outcome() == expected);
            image.bytes.resize(2 * image.size()); // as if copied to a larger card
            CHECK(image.outcome() == expected);
            image.put(Image::last, 60, 7);
            CHECK(image.outcome() == "the GPT " + std::string(flaw) +
                                         ", and its backup has a wrong checksum in its header");
        }
    }
}

TEST_CASE("impossible GPT entries are refused, and names are shown as text") {
    Image image;
    image.gpt(20, 10);
    CHECK_SAYS(image.outcome(), "partition 3 ends before it starts");
    image.gpt(4, 20);
    CHECK_SAYS(image.outcome(), "partition 3 lies outside the sectors");
    image.gpt(10, ~Offset{0}, u"Clé \U0001f511\n");
    CHECK_SAYS(image.outcome(), "partition 3 lies outside the sectors");
    CHECK_SAYS(image.outcome(1), "\"Clé \U0001f511?\"");
}

TEST_CASE("whatever a table holds, the choice lies inside the disk and spares the table") {
    std::mt19937 random(1);
    int chosen = 0;
    for (int round = 0; round < 3000; ++round) {
        Image image;
        const bool gpt = round % 2 == 0;
        gpt ? image.gpt(10, 19) : add_chain(image);
        for (int change = 0; change < 4; ++change) {
            const auto value = static_cast<std::uint8_t>(random() % 3 == 0 ? 0xff : random());
            if (!gpt) {
                image.put(std::array{0, 100, 150}[random() % 3], 446 + random() % 64, value);
            } else if (random() % 2 == 0) {
                image.put(1, 8 + random() % 84, value);
            } else {
                image.put(2, 256 + 32 + random() % 16, value);
            }
        }
        if (gpt) {
            image.seal();
        }
        const auto bytes = choose(image, 512, known_formats(), {{}, {"fat"}}).bytes;
        if (bytes && *bytes != Extent{0, image.size()}) {
            REQUIRE((bytes->offset >= (gpt ? 1024 : 512) && bytes->offset < image.size()));
            REQUIRE(bytes->length <= image.size() - bytes->offset);
            ++chosen;
        }
    }
    CHECK(chosen > 500);
}

} // namespace
} // namespace partition
