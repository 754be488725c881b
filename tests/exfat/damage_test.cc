// Damaged volumes: what a mount refuses, and what `salvage` still finds.
#include "tests/exfat/mounted.h"

namespace exfat::test {
namespace {

constexpr Offset cluster_size = 512;
constexpr Offset photo_size = 4 * cluster_size - 100;
constexpr unsigned photos = 20; // five in each sector of their directory

std::string photo_name(unsigned number) {
    return "P" + std::to_string(100 + number);
}
std::string photo_path(unsigned number) {
    return "DCIM/" + photo_name(number);
}
std::string photo(unsigned number) {
    return pattern(photo_size, number);
}

// Its photos lie one behind the other, and "clip" is in two pieces.
struct Card : Mounted {
    Card() : Mounted(made()) {}

    static const Disk& made() {
        static const Disk disk = [] {
            Mounted volume(mkfs(256 * kib, "-c512 -b512 -L CARD"));
            volume.make_directory("DCIM");
            for (unsigned number = 0; number < photos; ++number) {
                volume.put(photo_path(number));
            }
            for (unsigned number = 0; number < photos; ++number) {
                volume.put(photo_path(number), photo(number));
            }
            volume.put("clip", pattern(1024));
            volume.put("note", "text");
            must(volume.write(volume.open("clip"), 0, pattern(3000)));
            volume.remount();
            return volume.disk;
        }();
        return disk;
    }

    void fill(Offset offset, Offset length, char byte = 0) {
        offline([&] { disk.poke(offset, std::string(length, byte)); });
    }
    void salvage() {
        options.salvage = true;
        offline([&] { environment.warnings.clear(); });
    }

    unsigned whole_photos() {
        unsigned count = 0;
        for (unsigned number = 0; number < photos; ++number) {
            count += try_get(photo_path(number)) == photo(number) ? 1 : 0;
        }
        return count;
    }
    bool fails(std::string_view path) { return error_of(try_get(path)) == Error::input_output; }
    bool listing_fails(std::string_view path) {
        const auto ignore = [](const auto&...) { return true; };
        return error_of((*this)->list(open(path), 1 << 20, ignore)) == Error::input_output;
    }
    // Says that it is damaged, and takes no change.
    void check_frozen(std::string_view words) {
        const std::size_t writes = disk.writes;
        CHECK(error_of(try_open("new", protocol::open_create)) == Error::read_only);
        CHECK_MESSAGE(warned(words), environment.warnings);
        remount();
        CHECK(disk.writes == writes);
    }
};

TEST_CASE("a broken chain fails its file alone, and salvage gives its start") {
    const Cluster first = Card().first_cluster("clip");
    for (const Cluster next : {Cluster::none, first, end_of_chain, bad_cluster, Cluster{9999}}) {
        Card card;
        card.offline([&] { card.set_table(first + 1, next); });
        CHECK(card.fails("clip"));
        CHECK(card.whole_photos() == photos);
        card.check_frozen("\"clip\"");

        card.salvage();
        CHECK(card.fails("clip"));
        CHECK(card.try_read(card.open("clip"), 0, 1024) == pattern(1024));
        CHECK(card.get("FOUND.000/FILE0000.CHK").starts_with(pattern(3000).substr(1024)));
    }
}

TEST_CASE("a false link into free clusters never shows their old bytes") {
    const Cluster old{300};
    // The table keeps the links of files that are gone.
    for (const Cluster last_link : {Cluster::none, old + 4}) {
        Card card;
        card.offline([&, first = card.first_cluster("clip")] {
            card.set_table(first + 1, old);
            for (std::uint32_t index = 0; index < 4; ++index) {
                card.set_table(old + index, index < 3 ? old + index + 1 : last_link);
            }
        });
        CHECK(card.fails("clip"));
        card.check_frozen("\"clip\"");
        card.salvage();
        CHECK(card.try_read(card.open("clip"), 0, 1024) == pattern(1024));
        CHECK(error_of(card.try_read(card.open("clip"), 1024, 1)) == Error::input_output);
    }
}

TEST_CASE("a file reads although the table lacks its end mark, with salvage too") {
    Card card;
    card.edit_head("note", [&](Head& head) {
        head.stream.flags = may_allocate;
        card.set_table(head.stream.first, Cluster::none);
    });
    CHECK(card.get("note") == "text");
    card.salvage();
    CHECK(card.try_get("note") == "text");
}

TEST_CASE("no read and no route reaches another's clusters, or the volume's own") {
    Card sound;
    for (const Cluster first : {sound.first_cluster(photo_name(3)), sound.first_cluster("DCIM"),
                                sound.geometry.root, Cluster::first, Cluster::first + 1}) {
        Card card;
        card.edit_head("note", [&](Head& head) { head.stream.first = first; });
        CHECK(error_of(card.try_get("note")) == Error::input_output);
        if (const auto note = card.try_open("note")) {
            CHECK(!card->place(**note, 0, false, 1));
        }
        CHECK(card.whole_photos() == photos - (first == sound.first_cluster(photo_name(3))));
        card.check_frozen("is cross-linked");
        card.salvage();
        CHECK(card.fails("note"));
    }
}

TEST_CASE("other contradictions make the volume read-only") {
    Card card;
    std::string words;
    SUBCASE("a used cluster is free") {
        card.offline([&, first = card.first_cluster("note")] { card.set_taken(first, false); });
        words = "marked as free";
    }
    SUBCASE("a directory contains itself") {
        card.edit_head("note", [&](Head& head) {
            head.file.attributes = attribute_directory;
            head.stream.first = card.geometry.root;
        });
        CHECK(card.listing_fails("note"));
        words = "contains itself";
    }
    SUBCASE("a file is larger than the volume") {
        card.edit_head("note", [](Head& head) { head.stream.size = UINT64_MAX; });
        CHECK(card.fails("note"));
        words = "not on the volume";
    }
    SUBCASE("the up-case table has changed") {
        card.fill(card.geometry.offset_of(Cluster::first + 1) + 200, 2);
        words = "up-case table";
    }
    CHECK(card.whole_photos() == photos);
    card.check_frozen(words);
    card.salvage();
    CHECK(card.whole_photos() == photos);
}

TEST_CASE("a sector of a directory is lost, and those behind it are not") {
    for (const char byte : {'\0', '\xff', '\x9c'}) {
        Card card;
        card.fill(card.offset_of("DCIM") + atom_size, atom_size, byte);
        CHECK(card.whole_photos() == photos - 5);
        CHECK(card.listing_fails("DCIM"));
        card.check_frozen("--salvage");

        card.salvage();
        CHECK(card.list("DCIM").size() == photos - 5);
        CHECK(card.whole_photos() == photos - 5);
        const std::string lost = card.get("FOUND.000/" + card.list("FOUND.000").back());
        CHECK(lost.starts_with(photo(5)));
        CHECK(lost.find(photo(9)) == 16 * cluster_size);
    }
}

TEST_CASE("the loss of a directory's last sector is told, and its files' clusters are kept") {
    Card card;
    card.fill(card.offset_of("DCIM") + Offset{3} * atom_size, atom_size);
    CHECK(card.whole_photos() == photos - 5);
    CHECK(card.warned("no entry has them"));
    card.put("new", std::string(card.free_blocks() * cluster_size - 512, 'n'));
    card.salvage();
    CHECK(card.get("FOUND.000/FILE0000.CHK").starts_with(photo(15)));
}

TEST_CASE("an entry with a wrong checksum gets no free cluster from salvage, and spoils no file") {
    for (const Offset field : {offsetof(StreamSlot, first), offsetof(StreamSlot, size)}) {
        Card card;
        card.offline([&, at = card.offset_of("DCIM") + slot_size + field + 1] {
            const unsigned bit = field == offsetof(StreamSlot, first) ? 1 : 0x40;
            card.disk.set<std::uint8_t>(at, card.disk.get<std::uint8_t>(at) ^ bit);
        });
        card.salvage();
        CHECK(card.whole_photos() == photos - 1);
        CHECK(card.fails(photo_path(0)));
    }
}

TEST_CASE("salvage reads a file whose entry has lost its checksum, its first slot or its name") {
    for (const Offset at : {Offset{9}, Offset{0}, Offset{2} * slot_size}) {
        Card card;
        card.fill(card.offset_of("DCIM") + Offset{3} * slot_size + at, 1, at == 9 ? '\x77' : '\0');
        CHECK(card.whole_photos() == photos - 1);
        CHECK(card.listing_fails("DCIM"));
        card.salvage();
        CHECK(card.get(at <= 9 ? photo_path(1) : "DCIM/FILE.CHK") == photo(1));
        CHECK(card.list("DCIM").size() == photos);
        CHECK(card.warned("\"DCIM\" is damaged"));
    }
}

TEST_CASE("without the root's first sector, salvage finds the bitmap and the directories") {
    Card card;
    card.fill(card.geometry.offset_of(card.geometry.root), atom_size);
    CHECK(card.listing_fails(""));
    card.check_frozen("no allocation bitmap");
    card.salvage();
    CHECK(card.list("FOUND.000/DIR0000.CHK").size() == photos);
    CHECK(card.get("FOUND.000/DIR0000.CHK/" + photo_name(19)) == photo(19));
}

TEST_CASE("salvage finds a lost directory whose first sector is gone too") {
    Mounted volume(mkfs(mib, "-c4K -b4K"));
    volume.make_directory("DCIM");
    for (unsigned number = 0; number < 6; ++number) {
        volume.put(photo_path(number), photo(number));
    }
    volume.options.salvage = true;
    volume.offline([&, at = volume.offset_of("DCIM")] {
        volume.disk.poke(volume.geometry.offset_of(volume.geometry.root), std::string(512, '\0'));
        volume.disk.poke(at, std::string(512, '\0'));
    });
    CHECK(volume.get("FOUND.000/DIR0000.CHK/" + photo_name(5)) == photo(5));
}

TEST_CASE("an image that ends early gives its whole files, and never grows") {
    Card card;
    card.offline([&, end = card.offset_of(photo_name(12)) + 1024] { card.disk.cut_to(end); });
    CHECK(card.whole_photos() == 12);
    CHECK(card.fails(photo_path(12)));
    CHECK(card.free_blocks() == 0);
    card.remove(photo_path(0));
    card.put("new", photo(0));
    card.salvage();
    CHECK(card.try_read(card.open(photo_path(12)), 0, 1024) == photo(12).substr(0, 1024));
    CHECK(card.get("new") == photo(0));
}

TEST_CASE("directories that overlap are not all read") {
    Mounted volume(mkfs(2 * mib, "-c4K -b4K"));
    for (int number = 0; number < 30; ++number) {
        volume.put(std::to_string(number));
    }
    for (std::uint32_t number = 0; number < 30; ++number) {
        volume.edit_head(std::to_string(number), [&](Head& head) {
            head.file.attributes = attribute_directory;
            head.stream = {.flags = may_allocate | no_chain,
                           .name_length = head.stream.name_length,
                           .first = Cluster{100 + number},
                           .size = mib};
        });
    }
    volume.disk.bytes_read = 0;
    CHECK(error_of(volume.try_open("new", protocol::open_create)) == Error::read_only);
    CHECK(volume.disk.bytes_read < 5 * mib);
}

TEST_CASE("only salvage uses the backup boot region") {
    for (const fs::Extent damage :
         {fs::Extent{0, 512}, {offsetof(BootSector, heap_sector), 1}, {5000, 1}}) {
        Card card;
        Disk disk = card.disk;
        disk.poke(damage.offset, std::string(damage.length, damage.offset == 0 ? '\0' : '\x40'));
        CHECK(refusal(disk).ends_with("but it has a backup; --salvage reads it"));
        card.options.salvage = true;
        card.offline([&] { card.disk = disk; });
        CHECK(card.whole_photos() == photos);
        CHECK(card.warned("its backup is used"));
    }
    Disk other = Card::made();
    other.poke(3, "NTFS    ");
    CHECK(refusal(other) == "not an exFAT volume: it is NTFS");
}

TEST_CASE("a recording that another system left is kept, and salvage finds it") {
    const std::string recording = pattern(9 * cluster_size, 77);
    // That system may have ignored the signature of an earlier cut of ours.
    for (const std::uint16_t flags : {0x2, 0xa}) {
        Card card;
        card.edit_head("clip", [](Head& head) {
            head.stream.valid = 0;
            head.file.accessed = 0xff9fbf7d; // the last time there is, and no MoveMark
        });
        card.offline([&] {
            const Cluster first{300};
            card.disk.poke(card.geometry.offset_of(first), recording);
            for (std::uint32_t index = 0; index < 9; ++index) {
                card.set_taken(first + index, true);
                card.set_table(first + index, index % 2 == 0 ? end_of_chain : card.geometry.root);
            }
            card.disk.set(offsetof(BootSector, flags), flags);
        });
        CHECK(card.whole_photos() == photos);
        CHECK(card.warned("is kept"));
        CHECK(card.disk.writes == Card::made().writes);
        card.put("new", std::string(card.free_blocks() * cluster_size - 512, 'n'));
        card.salvage();
        CHECK(is_dirty(card.disk));
        CHECK(card.get("FOUND.000/FILE0000.CHK") == recording);
        CHECK(card.get("clip") == std::string(3000, '\0'));
        CHECK(card.get("FOUND.000/clip.guess") == pattern(3000));
    }
}

TEST_CASE("salvage shows a sound volume as it is, and says nothing") {
    Card card;
    card.make_directory("littered");
    card.fill(card.offset_of("littered") + slot_size, slot_size, '\x9c');
    for (const Cluster first : {Cluster::none, end_of_chain}) {
        const std::string name = first == Cluster::none ? "bare" : "bare too";
        card.put(name);
        card.edit_head(name, [&](Head& head) {
            head.file.attributes = attribute_directory;
            head.stream.first = first;
        });
    }
    card.edit_head("clip", [](Head& head) { head.stream.valid = 1; });
    const auto view = [&] {
        return std::tuple(card.list(), card.list("DCIM"), card.get("clip"), card.whole_photos(),
                          card.listing_fails("bare") || card.listing_fails("bare too"),
                          card.stat("note").modified, card.free_blocks(),
                          must(card->format().nameplate()).label);
    };
    const auto before = view();
    card.salvage();
    CHECK((view() == before));
    CHECK(card.environment.warnings == "");
}

TEST_CASE("after a failed flush, nothing more is written") {
    Card card;
    card.put("new", "text");
    card.disk.failing_flushes = true;
    CHECK(error_of(card->sync()) == Error::input_output);
    card.disk.failing_flushes = false;
    const std::size_t writes = card.disk.writes;
    CHECK(error_of(card->make_directory(card.root(), "d")) == Error::input_output);
    CHECK(error_of(card->stop()) == Error::input_output);
    CHECK(card.disk.writes == writes);
    CHECK(Mounted(card.disk).fsck() == "");
}

} // namespace
} // namespace exfat::test
