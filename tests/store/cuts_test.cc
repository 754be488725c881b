// The commands of a Chronicle, and power cuts within them.
#include "tests/store/chronicle.h"
#include "tests/volume/harness/on_volume.h"
#include "tests/volume/harness/power_cuts.h"

namespace store::test {
namespace {

class CommandCuts final : public PowerCuts {
public:
    CommandCuts() : PowerCuts(store::mount, 1) {}

    void run_chronicle(unsigned seed, int steps) {
        Chronicle chronicle(seed);
        for (int step = 0; step < steps; ++step) {
            chronicle.step();
        }
        const auto holds = [](std::size_t /*events*/) { return true; };
        cut(chronicle.empty, chronicle.volume.disk.events, 1, holds,
            [&](const Disk& left, std::size_t events) {
                CAPTURE(events);
                judge(chronicle, left, events);
                return "";
            });
    }

    std::map<std::string, std::size_t> states_in; // each kind of step

private:
    std::string check_disk(volume::test::Mounted& /*repaired*/, const Items& /*items*/) override {
        return "";
    }

    // All versions are as before the step or as after it, apart from one whose files it changes.
    void judge(Chronicle& chronicle, const Disk& left, std::size_t events) {
        const auto step =
            std::ranges::lower_bound(chronicle.steps, events, {}, &Chronicle::Step::events);
        REQUIRE(step != chronicle.steps.end());
        CAPTURE(step->title);
        ++states;
        const std::string_view title = step->title;
        const std::size_t verb = title.starts_with("--") ? title.find(' ', 9) + 1 : 0;
        ++states_in[std::string(title.substr(verb, title.find(' ', verb) - verb))];

        Mounted booted(left, lobby);
        const Panorama found = panorama_of(booted);
        const auto steady = [&](Panorama panorama) {
            panorama.erase(step->unsteady);
            return panorama;
        };
        REQUIRE((events == step->events ? found == step->after
                                        : steady(found) == steady(step->after) ||
                                              steady(found) == steady((step - 1)->after)));
        REQUIRE(faults_but_clashes(booted) == "");
        if (step->again && found != step->after && booted.free_blocks() > 256) {
            step->again(booted);
            REQUIRE((panorama_of(booted) == step->after));
        }
        if (random() % 8 == 0) {
            go_on(chronicle, booted);
        }
    }

    // A base fits its mark, and in the end all space comes back.
    static void go_on(Chronicle& chronicle, Mounted& booted) {
        if (!standing_of(booted, "main").second.empty() && booted.free_blocks() != 0) {
            const std::string id = chronicle.courier.push(booted, "main", "main");
            REQUIRE(chronicle.courier.push(booted, "main") == id);
        }
        for (const std::string& name : booted.list()) {
            booted.order("delete " + name);
        }
        for (const std::string& name : booted.store().lineage().masters_of(role::receiving)) {
            booted.order("delete " + name);
        }
        booted.tidy();
        REQUIRE(faults_but_clashes(booted) == "");
        REQUIRE(booted.store().root().data_blocks == 0);
    }
};

TEST_CASE("a command changes no version but its own, and leaves a sound store") {
    for (unsigned seed = 0; seed < model_seeds(1); ++seed) {
        CAPTURE(seed);
        Chronicle chronicle(seed);
        chronicle.volume.disk.recording = false;
        for (int step = 0; step < (model_seeds(1) == 1 ? 20 : 80); ++step) {
            CAPTURE(step);
            chronicle.step();
        }
        CHECK(faults_but_clashes(chronicle.volume) == "");
    }
}

TEST_CASE("a power cut within a command leaves all versions as they were before it, or after") {
    CommandCuts cuts;
    const std::size_t wanted = PowerCuts::states_wanted(100);
    for (unsigned seed = 0; cuts.states < wanted; ++seed) {
        CAPTURE(seed);
        cuts.run_chronicle(seed, wanted > 100 ? 30 : 8);
    }
    for (const auto& [kind, states] : cuts.states_in) {
        MESSAGE(states << " states in " << kind);
    }
}

} // namespace
} // namespace store::test
