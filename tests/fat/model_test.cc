// The model, on FAT.
#include "tests/fat/mounted.h"
#include "tests/volume/harness/on_volume.h"

namespace fat::test {
namespace {

TEST_CASE("random operations agree with the model, and leave a clean volume") {
    const std::array disks = {mkfs(10 * mib, "-F12 -s8"), mkfs(9 * mib, "-F16 -s1"), fat32()};
    for (std::size_t seed = 0; seed < model_seeds(3); ++seed) {
        CAPTURE(seed);
        // With so small a cache, nodes and directories are dropped and read again all the time.
        Mounted volume(disks[seed % disks.size()],
                       seed % 2 == 0 ? Options{} : Options{.keys = {"cache_bytes=8192"}});
        const auto rest = [&volume, rests = 0]() mutable {
            if (++rests % 3 == 0) {
                REQUIRE(volume.fsck() == "");
            }
        };
        CHECK(run_model_on(volume, seed, 12000, rest) == "");
        CHECK(volume.fsck() == "");
        CHECK(volume.environment.warnings == "");
    }
}

} // namespace
} // namespace fat::test
