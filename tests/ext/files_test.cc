// Sound volumes of each kind: what they hold after changes, with e2fsck as the judge.
#include <set>

#include "servers/ext/ext.h"
#include "tests/ext/mounted.h"
#include "tests/volume/harness/history.h"
#include "tests/volume/harness/on_volume.h"

namespace ext::test {
namespace {

const std::array kinds = {
    "-t ext4 -b 4096",
    "-t ext3 -b 1024",
    "-t ext4 -b 1024 -C 4096 -O bigalloc,inline_data",
    "-t ext2 -b 2048 -I 128 -O ^dir_index,^filetype",
    "-t ext4 -b 1024 -g 512 -O meta_bg,^resize_inode,^flex_bg,metadata_csum_seed,orphan_file",
    "-t ext4 -b 65536 -N 2000 -O ^has_journal,^64bit,^metadata_csum,uninit_bg",
    "-t ext4 -b 4096 -I 1024 -O sparse_super2,large_dir,fast_commit,^dir_index",
    "-t ext2 -b 1024 -I 128 -O none",
};

// The model expects fallocate to work. As on Linux, it takes extents.
volume::Mounted mount_for_model(volume::Mount& mount) {
    struct Lenient final : Ext {
        using Ext::Ext;
        Result<void> allocate(volume::Node& file, fs::Extent range) override {
            return own(file).has(EXT4_EXTENTS_FL) ? Ext::allocate(file, range) : Result<void>();
        }
    };
    std::unique_ptr<Store> store = TRY(Store::open(mount));
    Node& root = *must(store->inodes.load(EXT2_ROOT_INO));
    mount.cache.limit_by(mount.environment, mount.keys.number("cache_bytes", INT64_MAX));
    return std::make_unique<Lenient>(std::move(store), root);
}

TEST_CASE("random operations agree with the model, and leave a clean volume") {
    for (std::size_t seed = 0; seed < model_seeds(is_long ? 48 : kinds.size()); ++seed) {
        const std::string kind = kinds[seed % kinds.size()];
        CAPTURE(seed);
        CAPTURE(kind);
        volume::test::Mounted volume(
            mount_for_model, mkfs((kind.contains("65536") ? 64 : 24) * mib, kind),
            seed % 3 != 0 ? Options{} : Options{.keys = {"cache_bytes=4096"}});
        const auto rest = [&volume, rests = 0]() mutable {
            if (++rests % 2 == 0) {
                volume.offline([&] { REQUIRE(complaints(volume.disk) == ""); });
            }
        };
        CHECK(run_model_on(volume, seed, is_long ? 12000 : 1600, rest) == "");
        CHECK(volume.environment.warnings == "");
    }
}

std::string long_name(int number) {
    return "größe " + std::to_string(number) + std::string(180 + number % 50, 'x');
}

TEST_CASE("a directory grows through every level of its index, and a listing survives that") {
    for (const std::string setup :
         {"ssv def_hash_version half_md4", "ssv def_hash_version tea\nssv flags 2",
          "ssv def_hash_version legacy", "feature -dir_index"}) {
        CAPTURE(setup);
        const bool is_deep = is_long && setup.contains("md4");
        Mounted volume(
            mkfs(64 * mib, is_deep ? "-t ext4 -b 1024 -O large_dir" : "-t ext4 -b 1024"));
        volume.debug(setup);
        volume.put("file");
        volume.make_directory("d");
        const auto add = [&](int number) {
            must(volume->link(volume.root(), "file", volume.root(), "d/" + long_name(number)));
        };
        add(0);
        add(1);
        add(2);
        // Each step of the listing is followed by a burst of new names.
        volume::Node& directory = volume.open("d");
        std::multiset<std::string> seen;
        const int count = is_deep ? 50'000 : 900;
        int added = 3;
        for (std::uint64_t position = 0, before = 1; position != before;) {
            before = position;
            must(volume->list(directory, position, [&](std::string_view name, auto&&, auto next) {
                if (position != before) {
                    return false;
                }
                seen.emplace(name);
                position = next;
                return true;
            }));
            for (const int end = std::min(added + 300, count); added < end; ++added) {
                add(added);
            }
        }
        for (; added < count; ++added) {
            add(added);
        }
        volume->close(directory);
        for (int number = 0; number < count; ++number) {
            REQUIRE(seen.count(long_name(number)) <= 1);
            REQUIRE(seen.count(long_name(number)) >= (number < 3 ? 1 : 0));
        }
        CHECK(volume.fsck() == "");
        CHECK(volume.list("d").size() == count);
        if (setup.contains("hash")) {
            CHECK(ask(volume.disk, "htree d", "Indirect levels: ") == (is_deep ? 2 : 1));
        }
        const Offset size = volume.stat("d").size;
        for (int number = 0; number < count; number += 2) {
            volume.remove("d/" + long_name(number));
        }
        for (int number = 0; number < count / 4; number += 2) {
            add(number);
        }
        CHECK(volume.stat("d").size == size);
        CHECK(volume.fsck() == "");
    }
}

TEST_CASE("names with one hash are found on both sides of a split") {
    Mounted volume(mkfs(2 * mib, "-t ext4 -b 1024"));
    volume.debug("ssv def_hash_version legacy");
    Names names{"lost+found"};
    for (const int number :
         {1018, 1718, 1029, 1729, 2058, 2085, 2055, 2088, 2358, 2385, 2355, 2388}) { // in pairs
        volume.put(names.emplace_back(std::string(240, 'x') + std::to_string(number)), "text");
    }
    CHECK(volume.debug("htree /").contains("(**)"));
    CHECK(volume.fsck() == "");
    std::ranges::sort(names);
    CHECK(volume.list() == names);
    for (const std::string& name : names) {
        CHECK(volume.stat(name).kind != protocol::kind_absent);
    }
}

TEST_CASE("inline files and directories are read, and changed") {
    Mounted volume(mkfs(2 * mib, "-t ext4 -b 1024 -O inline_data"));
    volume.debug("write /etc/passwd big\nmkdir d\nmkdir e\nmkdir d/sub\nsymlink link " +
                 std::string(80, 't') +
                 "\nwrite /proc/self/comm d/a\nwrite /dev/null d/b\n"
                 "sif d/a block[0] 0x64636261\nsif d/a size 70\nea_set d/a system.data 0123456789");
    REQUIRE(volume.fsck() == "");
    const std::string bytes = "abcd" + std::string(56, '\0') + "0123456789";
    CHECK(volume.get("d/a") == bytes);
    CHECK(volume.list("d") == Names{"a", "b", "sub"});
    CHECK(must(volume->read_link(volume.root(), "link")).text == std::string(80, 't'));
    volume::Node& file = volume.open("d/a");
    CHECK(must(volume->list_extended(file)) == "");
    must(volume.write(file, 2000, "end"));
    volume->close(file);
    volume.remove("d/b");
    volume.remove("link");
    CHECK(volume.fsck() == "");
    CHECK(volume.stat("d").size == 60);
    must(volume.rename("d/sub", "e/sub"));
    volume.put("d/new");
    CHECK(volume.fsck() == "");
    CHECK(volume.list("d") == Names{"a", "new"});
    CHECK(volume.get("d/a") == bytes + std::string(1930, '\0') + "end");
}

TEST_CASE("a short link may have its target in a block, as on old volumes") {
    Mounted volume(mkfs(2 * mib, "-t ext3 -b 1024 -I 128"));
    const Offset free = volume.free_blocks();
    volume.debug("symlink slow ../" + std::string(80, 't') +
                 "\nsif slow size 2\nzap_block -f slow -o 2 -l 90 0\n"
                 "symlink fast ..\nea_set fast security.selinux label");
    for (const char* name : {"slow", "fast"}) {
        CHECK(must(volume->read_link(volume.root(), name)).text == "..");
        volume.remove(name);
    }
    CHECK(volume.free_blocks() == free);
    CHECK(volume.fsck() == "");
}

TEST_CASE("times, owners and devices are stored as Linux reads them") {
    Mounted volume(mkfs(2 * mib, "-t ext4"));
    must(
        volume->make_node(volume.root(), "old", protocol::kind_character_device, 4 << 20 | 65, ""));
    must(volume->make_node(volume.root(), "new", protocol::kind_block_device, 259 << 20 | 70000, "",
                           {.given = 7, .mode = 04751, .owner = 100'000, .group = 200'000}));
    volume::Node& node = *must(volume->open(volume.root(), "new", 0, protocol::open_itself));
    const volume::Time early = -1'000'000'000'000'000'001;
    const volume::Time late = 5'000'000'000'123'456'789;
    must(volume->set_times(node, early, late));
    volume->close(node);
    const std::string said = volume.debug("stat old\nstat new");
    for (const char* part : {"04:65", "259:70000", "User: 100000   Group: 200000", "Mode:  04751",
                             "atime: 0xc46535ff:ee6b27fc", "mtime: 0x2a05f200:1d6f3455"}) {
        CHECK_MESSAGE(said.contains(part), said);
    }
    CHECK(volume.stat("new").accessed == early);
    CHECK(volume.stat("new").modified == late);
    CHECK(volume.stat("new").device == (259 << 20 | 70000));
    CHECK(volume.fsck() == "");
}

TEST_CASE("what is immutable or append-only stays so") {
    Mounted volume(mkfs(2 * mib, "-t ext4"));
    volume.make_directory("logs");
    volume.make_directory("frozen");
    for (const char* path : {"fixed", "log", "other", "logs/a"}) {
        volume.put(path, "text");
    }
    volume.debug("sif fixed flags 0x80010\nsif log flags 0x80020\nsif frozen flags 0x80010\n"
                 "sif logs flags 0x80020");
    CHECK(error_of(volume->open(volume.root(), "fixed", fs::write_rights, 0)) ==
          Error::access_denied);
    for (const char* path : {"fixed", "log"}) {
        volume::Node& file = volume.open(path);
        CHECK(error_of(volume.write(file, 0, "x")) == Error::not_permitted);
        CHECK(!volume->resize(file, 0));
        CHECK(!volume->punch(file, {0, 1}));
        CHECK(must(volume->place(file, 0, true, 8)).extents.empty());
        CHECK(error_of(volume->set_times(file, 1, 1)) == Error::not_permitted);
        CHECK(error_of(volume->set_extended(file, "user.a", "b", 0)) == Error::not_permitted);
        CHECK(error_of(volume.rename(path, "moved")) == Error::not_permitted);
        CHECK(error_of(volume.rename("other", path)) == Error::not_permitted);
        CHECK(error_of(volume->link(volume.root(), path, volume.root(), "twin")) ==
              Error::not_permitted);
        std::ignore = volume.write(file, 4, "more");
        volume->close(file);
    }
    CHECK(volume.get("fixed") == "text");
    CHECK(volume.get("log") == "textmore");
    CHECK(error_of(volume.try_open("frozen/a", protocol::open_create)) == Error::not_permitted);
    CHECK(error_of(volume.rename("logs/a", "a")) == Error::not_permitted);
    volume.put("logs/b");
    CHECK(volume.fsck() == "");
}

TEST_CASE("all of the free space can be written, and comes back") {
    for (const char* kind :
         {"-t ext4 -b 1024", "-t ext2 -b 1024", "-t ext4 -b 1024 -C 4096 -O bigalloc"}) {
        CAPTURE(kind);
        Mounted volume(mkfs(3 * mib, kind));
        volume.put("other");
        const fs::VolumeStatus empty = must(volume->status());
        for (int round = 0; round < 2; ++round) {
            volume.put("file", pattern(empty.free_blocks * empty.block_size));
            volume::Node& other = volume.open("other");
            CHECK(error_of(volume.write(other, 0, "x")) == Error::no_space);
            volume->close(other);
            CHECK(error_of(volume->make_directory(volume.root(), "d")) == Error::no_space);
            volume.remove("file");
            CHECK(volume.free_blocks() == empty.free_blocks);
        }
        CHECK(must(volume->status()).free_files == empty.free_files);
        CHECK(volume.fsck() == "");
    }
}

TEST_CASE("a file of many pieces, far apart, is built and taken down in any order") {
    for (const char* kind : {"-t ext4 -b 1024", "-t ext3 -b 1024"}) {
        CAPTURE(kind);
        Mounted volume(mkfs(16 * mib, kind));
        const Offset free = volume.free_blocks();
        constexpr Offset count = 701;
        const auto offset = [](Offset index) { return index % count * 7 * mib; };
        volume::Node* file = &volume.open("file", protocol::open_create);
        for (Offset index = 0; index < count; ++index) {
            must(volume.write(*file, offset(index * 263), std::to_string(index * 263 % count)));
        }
        volume->close(*file);
        CHECK(volume.fsck() == "");
        file = &volume.open("file");
        for (Offset index = 0; index < count / 2; ++index) {
            REQUIRE(std::stoul(must(volume.try_read(*file, offset(index * 97), 4))) ==
                    index * 97 % count);
            must(volume->punch(*file, {offset(index * 97), 4096}));
        }
        volume->close(*file);
        CHECK(volume.fsck() == "");
        volume.remove("file");
        CHECK(volume.free_blocks() == free);
        CHECK(volume.fsck() == "");
    }
}

TEST_CASE("bytes behind a file's end never show, here or on Linux") {
    Mounted volume(mkfs(2 * mib, "-t ext4 -b 1024"));
    volume.put("left", std::string(1000, 'x'));
    volume.put("cut", std::string(1000, 'x'));
    volume.debug("sif left size 10"); // as a power cut leaves it
    for (const auto& [path, size] : {std::pair("left", 500), {"cut", 10}}) {
        volume::Node& file = volume.open(path);
        must(volume->resize(file, size));
        volume->close(file);
    }
    volume.debug("sif cut size 500"); // Linux clears nothing when a file grows.
    for (const char* path : {"left", "cut"}) {
        CHECK(volume.get(path) == std::string(10, 'x') + std::string(490, '\0'));
    }
}

TEST_CASE("e2fsck leaves no old bytes behind a file that was filling a reserve") {
    Mounted volume(mkfs(2 * mib, "-t ext4 -b 1024"));
    volume::Node& file = volume.open("file", protocol::open_create);
    const auto reserve = must(volume->format().reserve(file, 64 * kib));
    const std::string bytes = pattern(1500);
    volume.disk.poke(must(volume->format().locate(file, 0, false)).at, bytes);
    must(reserve->take_in(bytes.size()));
    must(volume->format().set_extended(file, "user.a", "reloads the inode"));
    must(volume->format().sync());

    Disk cut = volume.disk;
    cut.give_to("e2fsck -fy");
    debugfs(cut, "sif file size 2048"); // Linux clears nothing when a file grows.
    CHECK(Mounted(cut).get("file") == bytes.substr(0, kib) + std::string(kib, '\0'));

    must(reserve->release());
    volume->close(file);
    CHECK(volume.fsck() == "");
    CHECK(volume.get("file") == bytes);
}

Options making(std::string_view variant, std::string_view label = {}, std::uint64_t seed = 1) {
    return {.format = true,
            .blank = {.variant = variant, .label = label, .seed = {seed}, .is_zeroed = true}};
}

TEST_CASE("each variant is made, the same each time") {
    for (const char* variant : {"ext2", "ext3", "ext4"}) {
        for (const Offset size : {2 * mib + 1, 600 * mib}) {
            CAPTURE(variant);
            CAPTURE(size);
            Mounted volume(Disk(size), making(variant, "sixteen bytes é"));
            CHECK(volume.disk.equals(Mounted(Disk(size), making(variant, "sixteen bytes é")).disk));
            CHECK(!volume.disk.equals(
                Mounted(Disk(size), making(variant, "sixteen bytes é", 2)).disk));
            CHECK(must(volume->format().nameplate()).variant == variant);
            CHECK(must(volume->format().nameplate()).label == "sixteen bytes é");
            CHECK(volume.fsck() == "");
            volume.put("file", pattern(5000));
            CHECK(volume.fsck() == "");
        }
    }
    CHECK(Mounted(Disk(128 * kib), making("")).fsck() == "");
    CHECK(refusal(Disk(2 * mib), making("", "seventeen bytes é")).contains("longer than 16"));
    CHECK(refusal(Disk(mib), making("ext3")).contains("at least 2 MiB"));
}

TEST_CASE("making and mounting 1 TiB touches little of it") {
    Mounted volume(Disk(mib * mib), making("ext4"));
    volume.options = {};
    volume.disk.bytes_read = 0;
    volume.remount();
    volume.put("file", "text");
    CHECK(volume.disk.bytes_read < 3 * mib);
    CHECK(volume.free_blocks() > 250 * mib);
    CHECK((!is_long || volume.fsck().empty()));
}

} // namespace
} // namespace ext::test
