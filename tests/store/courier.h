// Plays the host's part in `push` and `pull`, with a remote in memory.
#pragma once

#include "servers/store/transfer/objects.h"
#include "tests/store/mounted.h"

namespace store::test {

class Courier {
public:
    // `base` names a version that has travelled through this courier. A mark is the ID.
    std::string push(Mounted& from, const std::string& name, const std::string& base = "");
    // The same, but the store is not told that it has arrived.
    std::string send(Mounted& from, const std::string& name, const std::string& base);
    // Gives the store's objection, if any. It gives up after `patience` objects.
    std::string pull(Mounted& to, const std::string& name, const std::string& id,
                     const std::string& base = "", std::size_t patience = SIZE_MAX);
    // The version that has the name becomes `aside`.
    std::string pull_beside(Mounted& to, const std::string& name, const std::string& id,
                            const std::string& aside);

    std::map<Hash, std::string> objects;
    std::size_t moved_bytes = 0; // either way, by the last of those

private:
    std::string converse(Mounted& volume, Names start, const std::string& base,
                         std::size_t patience);
    void keep(std::string object);

    std::vector<Hash> sent_;
};

// Of a version: its state and its mark. Both are empty if it is not listed.
std::pair<std::string, std::string> standing_of(Mounted& volume, const std::string& name);

} // namespace store::test
