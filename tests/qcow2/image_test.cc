// Bad images, full and failing files, and what a write costs.
#include <zlib.h>
#include <zstd.h>

#include "tests/qcow2/rig.h"

namespace qcow2::test {
namespace {

using Event = MemoryFile::Event;

constexpr Offset cluster = 64 * kib;
constexpr Offset incompatible = 72, autoclear = 88;

// The places in an image that QEMU has made with its usual clusters, and then written from 0 on.
constexpr Offset refcount_table = cluster, counts = 2 * cluster, l1 = 3 * cluster, l2 = 4 * cluster;

const Rig& usual() {
    static const Rig rig("new i 1M; io 'write -P 7 0 128k'");
    return rig;
}

const std::string usual_contents = std::string(2 * cluster, 7) + std::string(14 * cluster, 0);

void mentions(const std::string& text, const char* words) {
    INFO(text);
    CHECK(text.contains(words));
}

void check_read_only(Rig& rig, const char* why) {
    CHECK(rig.image->is_read_only());
    mentions(rig.warnings, why);
    CHECK(rig.image->write(0, bytes_of("x")) == fail(Error::read_only));
    CHECK(rig.image->place_for_writing(0).error() == Error::read_only);
    CHECK(rig.image->stop());
    CHECK(rig.file.count(Event::write) + rig.file.count(Event::resize) == 0);
}

} // namespace

TEST_CASE("What is not supported is refused by name") {
    struct Case {
        Offset at;
        std::uint64_t word;
        const char* words;
    };
    for (const Case& each :
         std::initializer_list<Case>{{0, 0x514649fb'00000001, "version 1"},
                                     {32, Offset{2} << 32 | 1, "encryption"},
                                     {incompatible, 4, "external data file"},
                                     {incompatible, 1 << 9, "bit 9"},
                                     {incompatible, 8, "two compression types"},
                                     {104, Offset{2} << 56, "compression type 2"},
                                     {16, 22, "from 512 bytes to 2 MiB"},
                                     {24, Offset{1} << 40, "L1 table's size"},
                                     {32, 0xffff'ffff, "L1 table's size"},
                                     {40, Offset{1} << 63, "cut short"},
                                     {8, cluster + 8, "backing file's name"},
                                     {96, Offset{7} << 32 | 112, "impossible size"}}) {
        Rig rig(usual().file.bytes, "");
        rig.file.set_word(each.at, each.word);
        const Explained<void> opened = rig.try_to_open();
        REQUIRE(!opened);
        mentions(opened.error(), each.words);
    }
    Rig rig(usual().file.bytes, "");
    rig.file.bytes[rig.file.bytes.find("dirty bit") - 1] = 40;
    rig.file.set_word(incompatible, Offset{1} << 40);
    mentions(rig.try_to_open().error(), "'dirty bit' (bit 40)");
}

TEST_CASE("No entry can pass a table off as the disk's") {
    for (const Offset table : {refcount_table, counts, l1, l2}) {
        for (const std::uint64_t flags : {sole_flag, Offset{0}, Offset{1} << 62}) {
            for (const bool read_only : {false, true}) {
                Rig rig(usual().file.bytes, "");
                rig.file.set_word(l2 + 8, table | flags);
                Image& image = rig.open(read_only);
                CHECK(image.is_read_only());
                CHECK(image.place_for_reading(0)->end == cluster);
                CHECK(image.place_for_reading(cluster).error() == Error::input_output);
                std::string buffer(1, '?');
                CHECK(image.read(cluster, bytes_of(buffer)) == fail(Error::input_output));
                check_read_only(rig, "overlaps one of its tables");
            }
        }
    }
}

TEST_CASE("A damaged image is only read") {
    struct Case {
        Offset at;
        std::uint64_t word;
        const char* words;
        Offset readable; // from the start
    };
    for (const Case& each : std::initializer_list<Case>{
             {incompatible, 2, "marked the image as corrupt", mib},
             {counts + 8, 0x0001'0000'0001'0000, "a refcount is too low", mib},
             {refcount_table, 0, "a refcount block is missing", mib},
             {refcount_table, l1, "overlap", mib},
             {refcount_table, 9 * cluster, "behind the end", mib},
             {56, 0xffff'ffff'0000'0000, "impossible size", mib},
             {56, 0x1'ffff'ffff, "the snapshot table is too long", mib},
             {l2 + 8, 5 * cluster | sole_flag, "shared, and is not marked so", cluster},
             {l2 + 8, 70 * cluster | sole_flag, "behind the end", cluster},
             {l2 + 8, 6 * cluster + 512, "impossible entry", cluster},
             {l1, counts | sole_flag, "overlap", 0},
             {l1, l2 + 512, "out of place", 0}}) {
        Rig rig(usual().file.bytes, "");
        rig.file.set_word(each.at, each.word);
        rig.open();
        check_read_only(rig, each.words);
        CHECK(bool(rig.read(0, each.readable) == usual_contents.substr(0, each.readable)));
    }
}

TEST_CASE("An image that ends early gives what it has, and makes nothing up") {
    Rig rig(usual().file.bytes.substr(0, 6 * cluster + 100), "");
    Image& image = rig.open();
    CHECK(image.place_for_reading(5)->end == cluster + 100);
    CHECK(rig.read(cluster, 100) == std::string(100, 7));
    std::string buffer(101, '?');
    CHECK(image.read(cluster, bytes_of(buffer)) == fail(Error::input_output));
    check_read_only(rig, "behind the end of the file");
}

TEST_CASE("The file may end within the disk's last cluster, and within no other") {
    Rig whole("new -o preallocation=metadata i 65k");
    whole.file.bytes.resize(6 * cluster + kib);
    CHECK(!whole.open().is_read_only());

    Rig cut("new i 65k; io 'write -P 7 0 64k'");
    cut.file.bytes.resize(5 * cluster + kib);
    cut.open();
    check_read_only(cut, "cut short");
}

TEST_CASE("A compressed cluster must unpack to exactly a cluster") {
    for (const bool is_zstd : {false, true}) {
        for (const Offset length : {cluster - 1, cluster, cluster + 1, 64 * cluster}) {
            const std::string plain(length, 'z');
            std::string packed(16 * kib, '\0');
            uLongf size = packed.size();
            if (is_zstd) {
                size = ZSTD_compress(packed.data(), size, plain.data(), length, 1);
            } else {
                compress(reinterpret_cast<Bytef*>(packed.data()), &size,
                         reinterpret_cast<const Bytef*>(plain.data()), length);
                packed.erase(0, 2); // zlib's own header
            }
            Rig rig(usual().file.bytes + "pad" + packed.substr(0, size), "");
            rig.file.set_word(incompatible, is_zstd ? 8 : 0);
            rig.file.bytes[104] = is_zstd ? 1 : 0;
            rig.file.set_word(l2, Offset{1} << 62 | (size + 2) / 512 << 54 | (7 * cluster + 3));
            rig.file.set_word(counts + 8, 0x0001'0000'0001'0001);
            std::string buffer(2, '?');
            const Result<std::size_t> count = rig.open().read(9, bytes_of(buffer));
            if (length == cluster) {
                CHECK((buffer + rig.warnings) == "zz");
            } else {
                CHECK(count == fail(Error::input_output));
                check_read_only(rig, "exactly one cluster");
            }
        }
    }
}

TEST_CASE("Lazy refcounts are rebuilt at the first change") {
    Rig rig("new -o lazy_refcounts=on i 1M\n"
            "(qemu-io -c 'write -P 7 0 128k' -c 'sigraise 9' i || true) > /dev/null 2>&1");
    REQUIRE(rig.file.word(incompatible) == 1);
    REQUIRE(rig.file.word(counts + 8) != 0x0001'0001'0001'0000);
    rig.open();
    CHECK(bool(rig.contents() == usual_contents));
    CHECK(rig.file.events.empty());
    rig.write(5 * cluster, "new");
    rig.finish(std::string(usual_contents).replace(5 * cluster, 3, "new"));
    CHECK(rig.file.word(incompatible) == 0);
    CHECK(rig.warnings == "");
}

TEST_CASE("A change outdates the bitmaps that track changes, and unknown autoclear features") {
    Rig rig("new i 1M; qemu-img bitmap --add i kept; qemu-img bitmap --add i tracking\n"
            "io 'write -P 7 0 128k'; qemu-img bitmap --disable i kept");
    rig.file.set_word(autoclear, 0x101);
    rig.open();
    rig.write(mib - 1, "x");
    rig.finish(usual_contents.substr(0, mib - 1) + "x");
    mentions(rig.warnings, "bitmaps");
    CHECK(rig.file.word(autoclear) == 1);
    CHECK(run("qemu-img info i | grep -E 'in-use| name:' | xargs") ==
          "name: kept [0]: in-use name: tracking\n");
}

TEST_CASE("Clusters that an unknown extension may own are left alone") {
    Rig rig(usual().file.bytes + std::string(cluster, 'e'), "");
    rig.file.bytes[112] = 'x';
    rig.file.set_word(counts + 8, 0x0001'0001'0001'0001);
    rig.open();
    rig.write(9 * cluster, "new");
    REQUIRE(rig.image->stop());
    CHECK(bool(rig.file.bytes.substr(7 * cluster, cluster) == std::string(cluster, 'e')));
    CHECK(rig.file.word(counts + 8) == 0x0001'0001'0001'0001);
}

TEST_CASE("A file that can't grow is used to its last cluster, and then has no space") {
    for (const bool is_fixed : {false, true}) {
        Rig rig(usual().file.bytes + std::string(is_fixed ? 3 * cluster + 9 : 0, 'o'), "");
        rig.file.is_fixed = is_fixed;
        rig.file.most_size = 10 * cluster + 9;
        Image& image = rig.open();
        const std::string data(5 * cluster, 'n');
        CHECK(image.write(4 * cluster + 1, bytes_of(data)) == 3 * cluster - 1);
        CHECK(image.write(7 * cluster, bytes_of(data)) == fail(Error::no_space));
        rig.write(1, "still");
        std::string expected = usual_contents;
        rig.finish(expected.replace(1, 5, "still")
                       .replace(4 * cluster + 1, 3 * cluster - 1, 3 * cluster - 1, 'n'));
    }
}

TEST_CASE("Whichever write the file refuses, trying again ends in a clean image") {
    const Rig made("text 3M > b; new -o cluster_size=512,refcount_bits=64 -b b -F raw i; io 'write "
                   "-P 1 0 1966k'");
    const std::string data(40 * kib, 'n');
    std::string expected = made.backing.bytes;
    expected.replace(0, 1966 * kib, 1966 * kib, 1).replace(2 * mib + 7, data.size(), data);
    for (unsigned refused = 0, writes = 1; refused < writes; ++refused) {
        INFO("write ", refused);
        Rig rig(made.file.bytes, made.backing.bytes);
        writes = 0;
        rig.file.refuses_write = [&] { return writes++ == refused; };
        Image& image = rig.open();
        const auto attempt = [&] {
            return image.write(2 * mib + 7, bytes_of(data)) == data.size() && image.flush();
        };
        // Only the header's can't be tried again, since nobody knows which table it names then.
        const bool has_worked_at_once = attempt();
        const bool has_worked = has_worked_at_once || attempt();
        CHECK(has_worked == rig.warnings.empty());
        if (has_worked) {
            REQUIRE(read_header(rig.file)->refcount_table.length > 512);
            rig.warnings.clear();
            CHECK(!rig.open().needs_repair());
            CHECK(bool(rig.contents() == expected));
            CHECK(rig.warnings == "");
        }
    }
}

TEST_CASE("After a flush has failed, nothing more is written") {
    Rig rig(usual().file.bytes, "");
    Image& image = rig.open();
    rig.write(9 * cluster, "new");
    rig.file.refuses_flush = true;
    CHECK(!image.flush());
    rig.file.refuses_flush = false;
    rig.file.events.clear();
    CHECK(
        (!image.flush() && !image.write(0, bytes_of("x")) && !image.stop() && !image.is_settled()));
    CHECK(rig.file.events.empty());
    CHECK(rig.file.word(l2 + 9 * 8) == 0);
}

TEST_CASE("A new overlay is as QEMU's, and a sequential write and a flush cost few requests") {
    Rig rig("truncate -s 33M b; : > i");
    REQUIRE(is_blank(rig.file).value());
    REQUIRE(make_empty_image(rig.file, 33 * mib - 5, "b", "raw"));
    CHECK(!is_blank(rig.file).value());
    CHECK(show(rig.file, "qemu-img check -q i; qemu-img info i | grep -E 'backing|virtual'") ==
          "virtual size: 33 MiB (34603008 bytes)\nbacking file: b\nbacking file format: raw\n");
    Image& image = rig.open();
    rig.file.events.clear();
    const std::string piece(256 * kib, 'n');
    for (Offset at = 0; at < 16 * mib; at += piece.size()) {
        rig.write(at, piece);
    }
    REQUIRE(image.flush());
    CHECK(rig.file.count(Event::write) == 64 + 3); // and a page of each kind of table
    CHECK(rig.file.count(Event::resize) <= 9);
    CHECK(rig.file.count(Event::flush) == 2);
    CHECK(rig.file.size() == 16 * mib + 5 * cluster);
    CHECK(image.place_for_writing(mib)->extents.size() == 1);

    rig.file.events.clear();
    rig.write(5, "overwritten");
    REQUIRE(image.flush());
    CHECK(rig.file.events.size() == 2);
}

} // namespace qcow2::test
