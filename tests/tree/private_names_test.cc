#include <doctest/doctest.h>

#include "tests/tree/namesake.h"

namespace {

struct Thing {
    char letter = 't';
};

constexpr char constant = 't';

char function() {
    return 't';
}

// If the two sources saw each other's, each would be the better match for one of the calls.
char overloaded(int /*number*/) {
    return 't';
}

} // namespace

TEST_CASE("sources of one program and folder each use their own private names") {
    CHECK(std::string{Thing{}.letter, constant, function(), overloaded(0), overloaded(0L)} ==
          "ttttt");
    CHECK(letters_of_namesake() == "nnnnn");
}
