#include "libfs/server/exports/extent_map.h"

#include <doctest/doctest.h>

#include <numeric>
#include <random>

using fs::Error;
using fs::Extent;
using fs::ExtentMap;
using Extents = std::vector<Extent>;

TEST_CASE("extents outside the parent are refused, however they overflow") {
    const ExtentMap parent = ExtentMap::identity(1000).compose(50, Extents{{100, 200}}, 8).value();
    for (const Extent outside : Extents{{49, 2}, {249, 2}, {251, 1}, {60, ~0UL}, {~0UL, 2}}) {
        CHECK(parent.compose(0, Extents{{50, 1}, outside}, 8).error() == Error::out_of_range);
    }
    CHECK(parent.compose(0, Extents{}, 8).error() == Error::invalid_argument);
    CHECK(parent.compose(0, Extents{{50, 0}}, 8).error() == Error::invalid_argument);
    CHECK(parent.compose(fs::max_offset - 1, Extents{{50, 2}}, 8).error() ==
          Error::invalid_argument);
}

TEST_CASE("neighbours merge, and a map that is full ends early") {
    const Extents wanted{{0, 10}, {10, 10}, {50, 5}, {70, 5}};
    const ExtentMap map = ExtentMap::identity(100).compose(7, wanted, 2).value();
    CHECK(map.extents() == Extents{{0, 20}, {50, 5}});
    CHECK(map.end() == 32);
    CHECK_FALSE(map.locate(6));
    CHECK_FALSE(map.locate(32));
}

TEST_CASE("composition agrees with a byte-by-byte model") {
    std::mt19937 random(1);
    for (int round = 0; round < 200; ++round) {
        ExtentMap map = ExtentMap::identity(300);
        std::vector<fs::Offset> model(300);
        std::iota(model.begin(), model.end(), 0);
        for (int depth = 0; depth < 4; ++depth) {
            Extents extents;
            std::vector<fs::Offset> child;
            for (unsigned count = 1 + random() % 6; count > 0; --count) {
                const fs::Offset at = random() % model.size();
                const fs::Offset length = 1 + random() % (model.size() - at);
                extents.push_back({map.start() + at, length});
                std::ranges::copy(std::span(model).subspan(at, length), std::back_inserter(child));
            }
            map = map.compose(random() % 100, extents, 4096).value();
            model = child;
            std::vector<fs::Offset> seen;
            for (fs::Offset at = map.start(); at < map.end(); ++at) {
                seen.push_back(map.locate(at).value_or(Extent{}).offset);
            }
            REQUIRE(seen == model);
        }
    }
}
