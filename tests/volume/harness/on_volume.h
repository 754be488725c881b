// The model, on a Volume.
#pragma once

#include <functional>

#include "tests/volume/harness/mounted.h"

namespace volume::test {

// As run_model. `rest` comes now and then, with no file open, and may remount.
[[nodiscard]] std::string run_model_on(
    Mounted& volume, std::uint64_t seed, int steps, const std::function<void()>& rest = [] {});

// MODEL_SEEDS from the environment, for a longer run.
[[nodiscard]] std::size_t model_seeds(std::size_t usual);

} // namespace volume::test
