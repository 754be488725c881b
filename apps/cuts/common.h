// What the trials share. They tell the host of their course on stdout, in lines whose first word
// says what the rest is: see host/baklava/cuts/trials.py.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "libfs/common/seeded_random.h"

namespace cuts {

using fs::Random;
using Directories = std::vector<std::string>;

// These end the task with status 1.
[[noreturn]] void fail(const std::string& what);
[[noreturn]] void leave_untested(const std::string& why);

// Makes an empty directory, with an empty directory "deep" in it, in or beneath each of `places`
// that allows it. All are synced.
[[nodiscard]] Directories make_directories(std::span<char*> places);

void work_during_kills(Random random, const Directories& directories);
void kill_servers(Random random, std::uint64_t kills, std::span<char*> names);
void cut_power(Random random, std::uint64_t cuts, const Directories& directories);

} // namespace cuts
