// An object's answer to "where else can I reach these bytes?" A range must include the offset in
// question, and nothing behind the file's end.
#pragma once

#include <vector>

#include "libfs/client/handle.h"

namespace fs {

struct Shortcut {
    // Nowhere: the client stays with this server.
    static Shortcut none() { return {}; }

    // The same, for the bytes [start, end) only. The client asks anew for others.
    static Shortcut base(Offset start, Offset end) { return {.start = start, .end = end}; }

    // The bytes [start, end) are zeros. A client asks each time, so filling them needs no notice.
    static Shortcut hole(Offset start, Offset end) {
        return {.start = start, .end = end, .zeros = true};
    }

    // At the same offsets of the file `below`, whatever they are.
    static Shortcut same_as(Handle& below) { return {.below = &below, .whole = true}; }

    // From the file's offset `start` on, at `extents` of the file `below`. None means that the file
    // ends before the offset in question. More than protocol::max_extents are of no use.
    static Shortcut through(Handle& below, Offset start, std::vector<Extent> extents) {
        return {.below = &below, .start = start, .extents = std::move(extents)};
    }

    Handle* below = nullptr;
    bool whole = false;
    Offset start = 0;
    std::vector<Extent> extents{};
    Offset end = max_offset; // without `below`
    bool zeros = false;
};

} // namespace fs
