// What `salvage` shows of damaged volumes, and that it passes nothing off as more than it is.
#include <random>

#include "servers/fat/layout/rename_mark.h"
#include "tests/fat/mounted.h"

namespace fat::test {
namespace {

constexpr Offset cluster_size = 512;
constexpr Offset photo_size = 5 * cluster_size - 100;
constexpr unsigned photos = 40;

std::string photo_path(unsigned number) {
    return "DCIM/P" + std::to_string(100 + number) + ".JPG";
}

std::string photo(unsigned number) {
    return pattern(photo_size, number);
}

// A volume of photos, which is damaged on `disk` and then salvaged.
struct Card {
    explicit Card(bool is_fat32 = true) : maker(made(is_fat32)), disk(maker.disk) {}

    static const Disk& made(bool is_fat32) {
        static const auto make = [](Disk blank) {
            Mounted volume(std::move(blank));
            volume.make_directory("DCIM");
            for (unsigned number = 0; number < photos; ++number) {
                volume.put(photo_path(number), photo(number));
            }
            volume.make_directory("DCIM/Day two");
            volume.put("DCIM/Day two/A long name.txt", "text");
            volume.put("DCIM/EMPTY");
            volume.remount();
            return volume.disk;
        };
        static const std::array disks{make(fat16()), make(fat32())};
        return disks[is_fat32 ? 1 : 0];
    }

    Cluster cluster(unsigned number, unsigned index = 0) {
        return maker.first_cluster(photo_path(number)) + index;
    }
    Offset entry(std::string_view path) {
        const Node& node = maker.open(path);
        return node.home()->position_of(node.slots.last());
    }
    [[nodiscard]] Offset table(unsigned copy) const {
        return geometry.table_offset + copy * geometry.table_size;
    }
    void link(Cluster from, Cluster to, unsigned copies = 2) {
        const Offset width = std::to_underlying(geometry.type) / 8;
        for (unsigned copy = 0; copy < copies; ++copy) {
            disk.poke(table(copy) + std::to_underlying(from) * width,
                      {reinterpret_cast<const char*>(&to), width});
        }
    }
    void fill(Offset offset, Offset length, char byte = 0) {
        disk.poke(offset, std::string(length, byte));
    }
    void set_size(unsigned number, std::uint32_t size) {
        disk.set(entry(photo_path(number)) + offsetof(ShortSlot, size), size);
    }

    volume::test::Mounted& salvage() {
        return salvaged.emplace(fat::mount, disk, Options{.salvage = true});
    }
    // As far as it can be read.
    std::string start_of(std::string_view path) {
        volume::Node& node = salvaged->open(path);
        std::string start;
        for (Result<std::string> part;
             (part = salvaged->try_read(node, start.size(), cluster_size)) && !part->empty();) {
            start += *part;
        }
        return start;
    }
    unsigned whole_photos() {
        unsigned count = 0;
        for (unsigned number = 0; number < photos; ++number) {
            count += salvaged->try_get(photo_path(number)) == photo(number) ? 1 : 0;
        }
        return count;
    }
    [[nodiscard]] bool says(std::string_view words) const {
        return salvaged->environment.warnings.contains(words);
    }

    Mounted maker;
    const Geometry& geometry = maker.geometry;
    Disk disk;
    std::optional<volume::test::Mounted> salvaged;
};

TEST_CASE("salvage shows a sound volume as it is, and says nothing") {
    Card card;
    // An old entry behind the end of the root, whose clusters are a photo's now.
    card.disk.poke(card.maker.root_slot(5), card.disk.peek(card.entry(photo_path(3)), slot_size));
    auto& volume = card.salvage();
    CHECK(volume.list() == Names{"DCIM"});
    CHECK(volume.list("dcim") == card.maker.list("DCIM"));
    CHECK(card.whole_photos() == photos);
    CHECK(volume.canonical("dcim/DAY TWO./a long NAME.txt") == "DCIM/Day two/A long name.txt");
    CHECK(volume.stat(photo_path(0)).modified == card.maker.stat(photo_path(0)).modified);
    CHECK(volume.free_blocks() == card.maker.free_blocks());
    CHECK(error_of(volume.try_open("new", protocol::open_create)) == Error::read_only);
    CHECK(volume.environment.warnings == "");
}

TEST_CASE("salvage finds the entries behind a hole, and the files of those in it") {
    for (const std::string_view damage : {"entry", "zeros", "ones", "noise", "unreadable"}) {
        CAPTURE(damage);
        Card card;
        const Offset sector = card.entry(photo_path(14));
        const unsigned lost = damage == "entry" ? 1 : atom_slots;
        if (damage == "unreadable") {
            card.disk.unreadable.push_back({sector, atom_size});
        } else if (damage == "noise") {
            card.disk.poke(sector, pattern(atom_size, 7));
        } else {
            card.fill(sector, Offset{lost} * slot_size, damage == "ones" ? '\xff' : '\0');
        }
        auto& volume = card.salvage();
        CHECK(volume.list("DCIM").size() == photos + 2 - lost);
        CHECK(card.says("\"DCIM\" is damaged"));
        CHECK(card.whole_photos() == photos - lost);
        CHECK(volume.get("DCIM/Day two/A long name.txt") == "text");
        for (unsigned number = 0; number < lost; ++number) {
            const auto is_it = [&](const std::string& name) {
                return card.start_of("FOUND.000/" + name).starts_with(photo(14 + number));
            };
            CHECK(std::ranges::any_of(volume.list("FOUND.000"), is_it));
        }
    }
}

TEST_CASE("a cut file keeps its size, and gives its start and then an error") {
    Card card;
    card.link(card.cluster(1, 2), Cluster::none);
    card.link(card.cluster(2, 2), Cluster{0xffffff0});
    card.link(card.cluster(3, 2), card.cluster(3, 1));
    card.link(card.cluster(4, 2), Cluster{60000}); // which is free
    card.link(card.cluster(5, 2), card.cluster(9, 4));
    auto& volume = card.salvage();
    for (unsigned number = 1; number <= 5; ++number) {
        CAPTURE(number);
        const std::string guess = "/FOUND.000" + photo_path(number).substr(4) + ".guess";
        CHECK(volume.stat(photo_path(number)).size == photo_size);
        CHECK(error_of(volume.try_get(photo_path(number))) == Error::input_output);
        CHECK(card.start_of(photo_path(number)) == photo(number).substr(0, 3 * cluster_size));
        CHECK(card.says("the first 1536 of its 2460 bytes can be read; see " + guess));
        CHECK(volume.get(guess.substr(1)) == photo(number));
    }
    CHECK(card.whole_photos() == photos - 5);
    CHECK(volume.get("FOUND.000/FILE0000.CHK").starts_with(photo(1).substr(3 * cluster_size)));
}

TEST_CASE("salvage reads an image that ends early up to its end") {
    Card card;
    card.disk.cut_to(card.geometry.offset_of(card.cluster(20, 2)));
    auto& volume = card.salvage();
    CHECK(card.whole_photos() == 20);
    CHECK(card.start_of(photo_path(20)) == photo(20).substr(0, 2 * cluster_size));
    CHECK(card.says("\"P120.JPG\" reaches beyond the end of the image; the first 1024 of"));
    CHECK(error_of(volume.try_get(photo_path(21))) == Error::input_output);
    CHECK(volume.list() == Names{"DCIM"});
}

TEST_CASE("neither of two files gets clusters that fit both") {
    for (const auto& [owner, intruder] : {std::pair(1U, 2U), std::pair(2U, 1U)}) {
        Card card;
        card.link(card.cluster(intruder, 1), card.cluster(owner, 2));
        auto& volume = card.salvage();
        for (const unsigned number : {owner, intruder}) {
            CHECK(card.start_of(photo_path(number)) == photo(number).substr(0, 2 * cluster_size));
            CHECK(volume.get("FOUND.000" + photo_path(number).substr(4) + ".guess") ==
                  photo(number));
        }
        CHECK(card.whole_photos() == photos - 2);
    }
}

TEST_CASE("the second table stands in for the first") {
    for (const bool is_fat32 : {false, true}) {
        for (const std::string_view damage :
             {"zeros", "ones", "noise", "unreadable", "cross", "halves", "second"}) {
            CAPTURE(damage);
            Card card(is_fat32);
            if (damage == "unreadable") {
                card.disk.unreadable.push_back({card.table(0), atom_size});
            } else if (damage == "cross") {
                card.link(card.cluster(1, 1), card.cluster(2, 2), 1);
            } else if (damage == "halves") {
                const Offset middle = std::to_underlying(card.cluster(7, 2)) * (is_fat32 ? 4 : 2);
                card.fill(card.table(0) + 8, middle - 8);
                card.fill(card.table(1) + middle, 1000);
            } else if (damage == "noise" || damage == "second") {
                card.disk.poke(card.table(damage == "second" ? 1 : 0), pattern(2048));
            } else {
                card.fill(card.table(0), 2048, damage == "ones" ? '\xff' : '\0');
            }
            auto& volume = card.salvage();
            CHECK(card.whole_photos() == photos);
            CHECK(card.says("second table") == (damage != "second"));
            CHECK(volume.list("DCIM").size() == photos + 2);
            CHECK((damage == "halves" || volume.list() == Names{"DCIM"}));
        }
    }
}

TEST_CASE("a file for which each table has another chain is read as far as they agree") {
    Card card;
    card.link(card.cluster(1, 1), card.cluster(1, 3), 1);
    card.link(card.cluster(1, 3), card.cluster(1, 2), 1);
    card.link(card.cluster(1, 2), card.cluster(1, 4), 1);
    card.salvage();
    CHECK(card.start_of(photo_path(1)) == photo(1).substr(0, 2 * cluster_size));
    CHECK(card.says("a different cluster chain in each table"));
}

TEST_CASE("the backup boot sector stands in for one that is gone, or wrong") {
    constexpr Offset cluster_sectors = offsetof(BootParameters, cluster_sectors);
    constexpr Offset reserved_sectors = offsetof(BootParameters, reserved_sectors);
    for (const Offset field :
         {Offset{0}, cluster_sectors, reserved_sectors, 6 * atom_size + cluster_sectors}) {
        CAPTURE(field);
        Card card;
        card.fill(field, field == 0 ? atom_size : 1, field == 0 ? 0 : 8);
        CHECK(refusal(card.disk).contains("--salvage") == (field == 0));
        card.salvage();
        CHECK(card.whole_photos() == photos);
        CHECK(card.says("its backup is used") == (field < atom_size));
    }
}

TEST_CASE("a lost directory keeps all the names within it") {
    Card card;
    card.fill(card.entry("DCIM"), slot_size);
    auto& volume = card.salvage();
    CHECK(volume.list("FOUND.000") == Names{"DIR0000.CHK"});
    CHECK(volume.list("FOUND.000/DIR0000.CHK") == card.maker.list("DCIM"));
    CHECK(volume.get("FOUND.000/DIR0000.CHK/P139.JPG") == photo(39));
    CHECK(volume.get("FOUND.000/DIR0000.CHK/Day two/A long name.txt") == "text");
}

TEST_CASE("a lost directory is found though the hole took its start too") {
    for (const unsigned sectors : {1, 4}) {
        Mounted volume(mkfs(mib, "-F12 -s" + std::to_string(sectors)));
        volume.make_directory("D");
        for (unsigned number = 0; number < 20; ++number) {
            volume.put("D/" + std::to_string(number), photo(number));
        }
        const Offset start = volume.geometry.offset_of(volume.first_cluster("D"));
        volume.options.salvage = true;
        volume.offline([&] {
            volume.disk.poke(volume.root_slot(0), std::string(atom_size, '\0'));
            volume.disk.poke(start, std::string(atom_size, '\0'));
        });
        CHECK(volume.list("FOUND.000/DIR0000.CHK") == Names{"14", "15", "16", "17", "18", "19"});
        CHECK(volume.get("FOUND.000/DIR0000.CHK/19") == photo(19));
    }
}

TEST_CASE("a lost file of zeros isn't read through in search of a directory") {
    Mounted volume(fat16());
    volume.put("Z", std::string(mib, '\0'));
    volume.options.salvage = true;
    volume.offline([&] {
        volume.disk.poke(volume.root_slot(0), "\xe5");
        volume.disk.bytes_read = 0;
    });
    CHECK(volume.disk.bytes_read < 100 * kib);
    CHECK(volume.stat("FOUND.000/FILE0000.CHK").size == mib);
}

TEST_CASE("a directory of entries without dates is no lost chain") {
    Card card;
    card.fill(card.maker.root_slot(0), slot_size);
    card.disk.poke(card.maker.root_slot(0), "EMPTY   TXT\x20");
    CHECK(card.salvage().list("FOUND.000") == Names{"DIR0000.CHK"});
}

TEST_CASE("the rest of a directory whose chain is broken is a lost one") {
    Card card;
    card.link(card.maker.first_cluster("DCIM"), Cluster::none);
    auto& volume = card.salvage();
    CHECK(volume.list("DCIM").size() == 14);
    CHECK(volume.list("FOUND.000/DIR0000.CHK").size() == photos + 2 - 14);
}

TEST_CASE("an interrupted recording is found, whatever its entry had come to") {
    Card card;
    card.maker.make_directory("found.000");
    card.maker.put("found.000/FILE0000.CHK", "of an earlier check");
    card.maker.remount();
    card.disk = card.maker.disk;
    card.set_size(1, 0);
    card.disk.set(card.entry(photo_path(1)) + offsetof(ShortSlot, cluster_low), std::uint16_t{0});
    card.set_size(2, 0);
    card.set_size(3, 700);
    auto& volume = card.salvage();
    CHECK(volume.get("FOUND.000/FILE0000.CHK") == "of an earlier check");
    CHECK(volume.get("FOUND.000/FILE0001.CHK").starts_with(photo(1)));
    CHECK(volume.get("FOUND.000/FILE0002.CHK").starts_with(photo(2)));
    CHECK(volume.get(photo_path(3)) == photo(3).substr(0, 700));
    CHECK(volume.get("FOUND.000/P103.JPG.guess").starts_with(photo(3)));
}

TEST_CASE("salvage tells two entries of one name apart, and shows a half-renamed file once") {
    Card card;
    card.disk.poke(card.entry(photo_path(2)), "P101");
    auto entry = card.disk.get<ShortSlot>(card.entry(photo_path(3)));
    entry.accessed_date = leaving_mark(0);
    card.disk.set(card.entry(photo_path(3)), entry);
    entry.accessed_date = arriving_mark(0);
    card.disk.set(card.maker.root_slot(1), entry);
    auto& volume = card.salvage();
    CHECK(volume.get("DCIM/P101.JPG") == photo(1));
    CHECK(volume.get("DCIM/P101 (2).JPG") == photo(2));
    CHECK(volume.get("P103.JPG") == photo(3));
    CHECK(error_of(volume.try_get(photo_path(3))) == Error::not_found);
}

TEST_CASE("a directory that contains itself doesn't pass for empty") {
    Card card;
    card.disk.set(card.entry("DCIM/Day two") + offsetof(ShortSlot, cluster_low),
                  static_cast<std::uint16_t>(card.maker.first_cluster("DCIM")));
    auto& volume = card.salvage();
    const auto ignore = [](const auto&...) { return true; };
    CHECK(error_of(volume->list(volume.open("DCIM/Day two"), 0, ignore)) == Error::input_output);
    CHECK(volume.get("FOUND.000/DIR0000.CHK/A long name.txt") == "text");
}

TEST_CASE("no false link makes salvage give a wrong byte") {
    std::mt19937 random(1);
    Card card(false);
    const Cluster first = card.cluster(0);
    for (unsigned round = 0; round < 150; ++round) {
        CAPTURE(round);
        card.disk = card.maker.disk;
        // Nothing can tell a link that skips some of its own file's clusters from a false size.
        const unsigned victim = random() % photos;
        const Cluster to = first + random() % (6 * photos);
        if (to < card.cluster(victim) || to > card.cluster(victim, 4)) {
            card.link(card.cluster(victim, random() % 5), to, 1 + random() % 2);
        }
        card.salvage();
        for (unsigned number = 0; number < photos; ++number) {
            CHECK(photo(number).starts_with(card.start_of(photo_path(number))));
        }
        CHECK(card.whole_photos() >= photos - 2);
    }
}

// Counts the links that a salvage asks for, of many entries that all lead into one long chain.
struct Crowd final : Remains {
    explicit Crowd(std::uint32_t size) : size(size) {}

    Cluster link(unsigned /*table*/, Cluster cluster) override {
        ++links;
        return cluster < Cluster{size} ? Cluster{size}
                                       : (cluster < Cluster{2 * size} ? cluster + 1 : end_mark);
    }
    Cluster next_taken(unsigned /*table*/, Cluster from) override { return from; }
    Look look_at(Cluster /*cluster*/) override { return Look::other; }
    bool scan(const Chain& /*chain*/, const std::function<void(Record)>& take) override {
        for (std::uint32_t first = 2; first < size; ++first) {
            take({.name = "same", .size = (size + 9) * cluster_size, .first = Cluster{first}});
        }
        return true;
    }
    volume::Nameplate nameplate() override { return {}; }

    const std::uint32_t size;
    std::size_t links = 0;
};

TEST_CASE("salvage takes time as the volume grows, and refuses what memory can't hold") {
    constexpr std::uint32_t size = 3000;
    Disk disk(4 * mib);
    FakeEnvironment environment;
    volume::Mount mount{{}, disk, environment, Health(environment), {}};
    const Remains::Outline outline{.heap = {0, cluster_size, 2 * size - 1},
                                   .root = {.is_directory = true}};
    Crowd crowd(size);
    CHECK(salvage(mount, outline, crowd).has_value());
    CHECK(crowd.links < 100 * size);
    environment.memory = 100 * kib;
    const volume::Mounted refused = salvage(mount, outline, crowd);
    CHECK((!refused && refused.error().contains("--memory")));
}

} // namespace
} // namespace fat::test
