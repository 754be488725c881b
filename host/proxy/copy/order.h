// What `baklava get`, `put` or `create` has asked for: host/baklava/appliance/copying.py.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "host/proxy/system/system.h"

namespace proxy::copy {

struct Order {
    std::string verb; // empty for a mount
    std::vector<std::string> sources;
    std::string destination;
    Descriptor here;                 // the directory that the host's paths start from
    std::vector<std::string> images; // files that are neither copied in nor replaced
    bool copies_extended = true;
    bool keeps_parts = false;           // of files that can't all be read
    bool makes_parents = false;         // the destination in the volume, if it is missing
    bool removes_first = false;         // a file that is replaced, to make room
    std::optional<std::uint32_t> owner; // of all that is put, in place of its own
    std::optional<std::uint32_t> group;
    // In seconds. No time is later, and the same sources make the same requests in the same order.
    std::optional<std::int64_t> epoch;
};

} // namespace proxy::copy
