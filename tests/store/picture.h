// All that a tree shows, as text, and random changes to one.
#pragma once

#include <random>

#include "tests/store/mounted.h"

namespace store::test {

// For each path from "/", a line with all that `diff` heeds.
using Picture = std::map<std::string, std::string>;
Picture picture_of(Mounted& volume, const std::string& top);
// What `diff` should print, sorted.
Names differences(const Picture& before, const Picture& after);
Names sorted_lines(std::string_view text);

// Any operation on a few names beneath `top`. Many are refused, which is as good.
void scribble(Mounted& volume, const std::string& top, std::mt19937& random);
std::string any_path(std::mt19937& random);

// Without the warnings of files that gave way to unversioned ones.
std::string faults_but_clashes(Mounted& volume);

inline const Options lobby{.keys = {"branch=*"}};

} // namespace store::test
