// The volumes that operators have opened, as the root task lists them: idl/media.idl.
#pragma once

#include <string>
#include <vector>

#include "libfs/client/handle.h"

namespace view::media {

struct Volume {
    std::string name;
    std::size_t on; // no other has had it
    bool read_only;
};

// It changes whenever the list does, and is 0 at first.
[[nodiscard]] std::uint64_t edition();

[[nodiscard]] std::vector<Volume> volumes();

} // namespace view::media
