// The model, and power cuts.
#include "tests/store/mounted.h"
#include "tests/volume/harness/on_volume.h"
#include "tests/volume/harness/power_cuts.h"

namespace store::test {
namespace {

TEST_CASE("random operations agree with the model") {
    for (std::size_t seed = 0; seed < model_seeds(4); ++seed) {
        CAPTURE(seed);
        Mounted volume(make_store(32 * mib), seed % 2 == 0 ? tight : Options{});
        std::size_t rests = 0;
        const auto rest = [&] {
            if (seed % 4 >= 2) {
                const std::string name = "s" + std::to_string(rests++ % 2);
                volume.branch("delete " + name);
                volume.order("snapshot main " + name);
            }
            REQUIRE(volume.faults() == "");
            volume.remount();
        };
        CHECK(run_model_on(volume, seed, 3000, rest) == "");
        CHECK(volume.faults() == "");
    }
}

class StoreCuts final : public PowerCuts {
public:
    StoreCuts() : PowerCuts(store::mount, 1) { tries = 1; }

private:
    std::string check_disk(volume::test::Mounted& repaired, const Items& /*items*/) override {
        return faults_of(repaired);
    }
};

TEST_CASE("a reserve behind a new end changes no byte of the longer file that a cut brings back") {
    const Disk empty = make_store(2 * mib);
    Mounted volume(empty);
    History history(volume);
    history.create("file");
    history.write("file", 0, 3000);
    history.sync();
    history.resize("file", 1000);
    history.append("file", 100);
    history.remount();
    StoreCuts cuts;
    cuts.tries = 8;
    CHECK(cuts.run(empty, history) == "");
}

TEST_CASE("a power cut leaves the last commit, or the one that was being made") {
    CHECK(StoreCuts().run_workloads([](unsigned /*seed*/) { return make_store(2 * mib); }, 300) ==
          "");
}

} // namespace
} // namespace store::test
