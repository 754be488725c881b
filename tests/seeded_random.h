#pragma once

#include "libfs/common/seeded_random.h"

namespace tests {

using fs::Random;

} // namespace tests
