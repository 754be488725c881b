// Making a volume, and what it calls itself.
#include "tests/fat/mounted.h"
#include "tests/volume/harness/history.h"

namespace fat::test {
namespace {

Options making(std::string_view variant, std::string_view label = {}) {
    return {.format = true, .blank = {.variant = variant, .label = label, .is_zeroed = true}};
}

volume::Nameplate nameplate(Mounted& volume) {
    return must(volume->format().nameplate());
}

TEST_CASE("each variant is made from its least size to its greatest") {
    struct Range {
        const char* variant;
        Offset least;
        Offset most;
        std::uint32_t fewest_clusters;
    };
    for (const Range& range :
         {Range{"fat12", 64 * kib, 254 * mib, 1}, Range{"fat16", 2100 * kib, 4094 * mib, 4085},
          Range{"fat32", 33 * mib, mib * mib * 2, 65525}}) {
        for (Offset size = range.least;; size = std::min(size * 3, range.most)) {
            CAPTURE(size);
            Mounted volume(Disk(size), making(range.variant, "Esp 1"));
            volume.options = {};
            CHECK(volume.disk.writes < 10);
            CHECK(nameplate(volume).variant == range.variant);
            CHECK(nameplate(volume).label == "Esp 1");
            CHECK(volume.geometry.clusters >= range.fewest_clusters);
            if (size < 5000 * mib) {
                volume.put("file", pattern(5000));
                CHECK(volume.fsck() == "");
            }
            if (size == range.most) {
                break;
            }
        }
        Disk small(range.least * 31 / 32);
        Disk large(range.most + mib);
        CHECK(refusal(small, making(range.variant)).contains("takes at least"));
        CHECK(refusal(large, making(range.variant)).contains("holds at most"));
        CHECK(small.writes + large.writes == 0);
    }
}

TEST_CASE("formatting clears old bytes from the tables, and writes no zeros over zeros") {
    Disk disk(1024 * mib);
    disk.poke(3 * mib / 2, "old");
    Mounted volume(disk, {.format = true});
    CHECK(volume.disk.writes < 10);
    CHECK(volume.fsck() == "");
}

TEST_CASE("the seed alone decides the serial number") {
    const auto made = [](std::uint64_t seed) {
        return Mounted(Disk(mib), {.format = true, .blank = {.seed = {1, seed}}}).disk;
    };
    CHECK(made(2).equals(made(2)));
    CHECK(made(2).peek(39, 4) != made(3).peek(39, 4));
}

TEST_CASE("a label that doesn't fit is refused") {
    for (const std::string label : {"TWELVE CHARS", "A.B", "A/B", " A", "A\tB", "CAFÉ"}) {
        Disk disk(mib);
        CHECK(refusal(disk, making("", label)).contains("the label \"" + label + '"'));
        CHECK(disk.writes == 0);
    }
}

TEST_CASE("the root's label wins, and is in the code page") {
    Mounted unnamed(floppy());
    CHECK(nameplate(unnamed).label == "");
    Mounted volume(mkfs(1440 * kib, "-n BOOT"), {.keys = {"characters=Çü"}});
    volume.offline([&] { volume.disk.poke(volume.root_slot(0), "M\x81LL 2024 A"); });
    CHECK(nameplate(volume).label == "MüLL 2024 A");
    volume.offline([&] { volume.disk.poke(volume.root_slot(0), "\xe5"); });
    CHECK(nameplate(volume).label == "BOOT");
}

TEST_CASE("the bytes of a new volume don't depend on when it commits") {
    const auto build = [](unsigned rests) {
        Mounted volume(Disk(33 * mib), making("fat32", "ESP"));
        volume.options = {};
        History history(volume);
        history.create("EFI", true);
        for (unsigned number = 0; number < 24; ++number) {
            const std::string path = "EFI/a long name " + std::to_string(number);
            history.create(path);
            // Without a rest, the next append is to the same reserve.
            for (unsigned part = 0; part < 2; ++part) {
                history.append(path, part == 0 ? 1200 : 1001);
                if ((rests >> (number + part) % 8 & 1) != 0) {
                    must(volume->come_to_rest());
                }
            }
            volume->end_reserves();
        }
        history.remount();
        return volume.disk;
    };
    const Disk first = build(0);
    CHECK(build(0xff).equals(first));
    CHECK(build(0x35).equals(first));
}

} // namespace
} // namespace fat::test
