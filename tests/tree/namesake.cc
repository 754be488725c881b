// Has the private names of private_names_test.cc.
#include "tests/tree/namesake.h"

namespace {

struct Thing {
    char letter = 'n';
};

constexpr char constant = 'n';

char function() {
    return 'n';
}

char overloaded(long /*number*/) {
    return 'n';
}

} // namespace

std::string letters_of_namesake() {
    return {Thing{}.letter, constant, function(), overloaded(0), overloaded(0L)};
}
