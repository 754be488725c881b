// Listings of a Tree's directories, whose names come from several places.
//
// Names are given in the order of their hashes, and a position is a hash. So it means the same
// whichever place has a name by then, whatever was added or removed, and after a restart: a name
// that is there throughout comes exactly once.
#pragma once

#include <list>
#include <set>

#include "libfs/layer/tree.h"

namespace layer {

class Listings {
public:
    // `reader` stands for the open directory.
    [[nodiscard]] fs::Result<void> list(const void* reader, const Tree& tree, const Step& directory,
                                        std::uint64_t position, fs::Listing& listing);
    void forget(const void* reader);

private:
    // The candidates that come next after a position. It only saves reading the directory again.
    struct Window {
        const void* reader;
        std::uint64_t after;
        std::set<std::pair<std::uint64_t, std::string>> names{};
        bool is_last = true;
    };

    [[nodiscard]] fs::Result<Window*> window_at(const void* reader, const Step& directory,
                                                std::uint64_t position);

    std::list<Window> windows_; // the latest first
};

} // namespace layer
