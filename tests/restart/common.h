// What the workload and the killer share.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "tests/seeded_random.h"

namespace restart {

// Ends the task with status 1.
[[noreturn]] void fail(const std::string& what);

using tests::Random;

void work(Random random, std::span<char*> directories);
void kill_servers(Random random, std::uint64_t kills, std::span<char*> names);

} // namespace restart
